import {
  AnyType,
  attr,
  type BlockLabel,
  blocksOf,
  defineDialect,
  defineOp,
  exactly,
  i1,
  type OpParser,
  type OpPrinter,
  Pure,
  sameTypes,
  Terminator,
  typesOf,
  type Value,
  type VerifyContext,
  variadic,
} from "../../ir/index.ts";

function parseEdge(parser: OpParser): [BlockLabel, Value[]] {
  const label = parser.successor();
  if (!parser.accept("(")) return [label, []];
  const values = parser.typedOperands();
  parser.expect(")");
  return [label, values];
}

function edgeText(printer: OpPrinter, label: BlockLabel, values: readonly Value[]): string {
  return printer.successor(label) + (values.length > 0 ? `(${printer.typedValues(values)})` : "");
}

function verifyEdge(label: BlockLabel, values: readonly Value[], context: VerifyContext): void {
  const target = context.parent && blocksOf(context.parent).find((block) => block.label === label);
  if (!target || sameTypes(typesOf(values), typesOf(target.arguments))) return;
  context.error(
    `passes (${typesOf(values).join(", ")}) to a block that takes (${typesOf(target.arguments).join(", ")})`,
  );
}

export const BranchOp = defineOp({
  name: "cf.br",
  summary: "Jumps to a block.",
  operands: { destOperands: variadic(AnyType) },
  successors: { dest: "label" },
  traits: [Pure, Terminator],
  parse(parser) {
    const [dest, destOperands] = parseEdge(parser);
    parser.attributeDictionary();
    return { dest, destOperands };
  },
  print({ dest, destOperands }, printer) {
    printer.write(` ${edgeText(printer, dest, destOperands)}`);
    printer.attributeDictionary();
  },
  verify: ({ dest, destOperands }, context) => verifyEdge(dest, destOperands, context),
});

export const CondBranchOp = defineOp({
  name: "cf.cond_br",
  summary: "Jumps to one of two blocks.",
  operands: {
    condition: exactly(i1),
    trueDestOperands: variadic(AnyType),
    falseDestOperands: variadic(AnyType),
  },
  successors: { trueDest: "label", falseDest: "label" },
  traits: [Pure, Terminator],
  parse(parser) {
    const condition = parser.operand();
    parser.expectType(condition, i1);
    parser.expect(",");
    const [trueDest, trueDestOperands] = parseEdge(parser);
    parser.expect(",");
    const [falseDest, falseDestOperands] = parseEdge(parser);
    parser.attributeDictionary();
    return { condition, trueDest, trueDestOperands, falseDest, falseDestOperands };
  },
  print({ condition, trueDest, trueDestOperands, falseDest, falseDestOperands }, printer) {
    const edges = [
      edgeText(printer, trueDest, trueDestOperands),
      edgeText(printer, falseDest, falseDestOperands),
    ];
    printer.write(` ${printer.value(condition)}, ${edges.join(", ")}`);
    printer.attributeDictionary();
  },
  verify({ trueDest, trueDestOperands, falseDest, falseDestOperands }, context) {
    verifyEdge(trueDest, trueDestOperands, context);
    verifyEdge(falseDest, falseDestOperands, context);
  },
});

export const AssertOp = defineOp({
  name: "cf.assert",
  summary: "Stops the program with a message unless the condition holds.",
  operands: { arg: exactly(i1) },
  attributes: { msg: attr.string },
  format: "$arg `,` $msg attr-dict",
});

export const cfDialect = defineDialect({
  name: "cf",
  summary: "Branches between blocks.",
  operations: [BranchOp, CondBranchOp, AssertOp],
});
