import {
  AnyType,
  attr,
  Branches,
  boolAttr,
  ChoosesPath,
  defineOp,
  exactly,
  i1,
  i32,
  Pure,
  Terminator,
  variadic,
} from "../../ir/index.ts";
import { edgeText, parseEdge, verifyEdge } from "./edges.ts";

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
  attributes: { branch_weights: attr.intsOf(i32).optional() },
  successors: { trueDest: "label", falseDest: "label" },
  traits: [Pure, Terminator],
  parse(parser) {
    const condition = parser.operand();
    parser.expectType(condition, i1);
    const [branch_weights] = parser.accept("weights")
      ? parser.list("(", ")", () => parser.list("[", "]", () => parser.integer()))
      : [];
    parser.expect(",");
    const [trueDest, trueDestOperands] = parseEdge(parser);
    parser.expect(",");
    const [falseDest, falseDestOperands] = parseEdge(parser);
    parser.attributeDictionary();
    return { condition, branch_weights, trueDest, trueDestOperands, falseDest, falseDestOperands };
  },
  print({ condition, branch_weights, trueDest, trueDestOperands, falseDest, falseDestOperands }, printer) {
    const edges = [
      edgeText(printer, trueDest, trueDestOperands),
      edgeText(printer, falseDest, falseDestOperands),
    ];
    const weights = branch_weights ? ` weights([${branch_weights.join(", ")}])` : "";
    printer.write(` ${printer.value(condition)}${weights}, ${edges.join(", ")}`);
    printer.attributeDictionary();
  },
  verify({ branch_weights, trueDest, trueDestOperands, falseDest, falseDestOperands }, context) {
    if (
      branch_weights?.length &&
      (branch_weights.length !== 2 || branch_weights.every((weight) => weight === 0))
    ) {
      context.error(
        `expects two branch weights that are not both zero, but has [${branch_weights.join(", ")}]`,
      );
    }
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

Branches.attach(BranchOp, ({ op }) => [op.operands]);
Branches.attach(CondBranchOp, ({ trueDestOperands, falseDestOperands }) => [
  trueDestOperands,
  falseDestOperands,
]);
ChoosesPath.attach(
  CondBranchOp,
  ({ condition }) =>
    (position, constant) =>
      constant(condition) !== boolAttr(position === 1),
);
