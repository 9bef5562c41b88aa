/** Functions and branches. */

import {
  AnyType,
  attr,
  type BlockLabel,
  Branches,
  boolAttr,
  ChoosesPath,
  defineOp,
  defineType,
  exactly,
  hasParent,
  IsolatedFromAbove,
  i1,
  type Operation,
  Pure,
  sameTypes,
  symbolText,
  Terminator,
  type Type,
  typesOf,
  type Value,
  variadic,
} from "../../ir/index.ts";
import * as cf from "../cf/index.ts";
import { dictionaries, parseSignature, signatureText } from "../func/signature.ts";
import { nestedText, parseNested } from "./inline-assembly.ts";

export const FunctionType = defineType<{ inputs: readonly Type[] }>({
  name: "llvm.func",
  summary: "The type of a function that returns nothing, as every kernel does.",
  parse(parser) {
    parser.expect("<");
    parser.expect("void");
    const inputs = parser.list("(", ")", () => parseNested(parser));
    parser.expect(">");
    return { inputs };
  },
  print: ({ inputs }) => `<void (${inputs.map(nestedText).join(", ")})>`,
});

export const FuncOp = defineOp({
  name: "llvm.func",
  summary: "A function with a body and no result.",
  attributes: { sym_name: attr.symbolName, function_type: attr.type(FunctionType), arg_attrs: dictionaries },
  regions: { body: "region" },
  traits: [IsolatedFromAbove],
  parse(parser) {
    const sym_name = parser.symbol();
    const { inputs, results } = parseSignature(parser);
    if (results.length > 0) parser.fail("an llvm.func is a kernel here, so it cannot have results");
    parser.attributeDictionary({ keyword: true });
    return {
      sym_name,
      function_type: FunctionType.get({ inputs: inputs.map(({ type }) => type) }),
      arg_attrs: inputs.map(({ attributes }) => attributes ?? {}),
      body: parser.region(inputs.flatMap(({ value }) => value ?? [])),
    };
  },
  print({ sym_name, arg_attrs, body }, printer) {
    const inputs = body.blocks[0].arguments.map((value, i) => ({
      type: value.type,
      attributes: arg_attrs?.[i],
      value,
    }));
    printer.write(` ${symbolText(sym_name)}${signatureText(printer, inputs, [])}`);
    printer.attributeDictionary({ keyword: true });
    printer.write(" ");
    printer.region(body);
  },
  verify({ function_type, body }, context) {
    if (body.blocks.length === 0) context.error("needs a body");
    const types = typesOf(body.blocks[0].arguments);
    if (!sameTypes(types, function_type.inputs)) {
      context.error(`has arguments (${types.join(", ")}), but its type is ${function_type}`);
    }
  },
});

export const ReturnOp = defineOp({
  name: "llvm.return",
  summary: "Ends the thread.",
  traits: [Pure, Terminator, hasParent("llvm.func")],
  format: "attr-dict",
});

export const BrOp = defineOp({
  name: "llvm.br",
  summary: "Jumps to a block.",
  operands: { destOperands: variadic(AnyType) },
  successors: { dest: "label" },
  traits: [Pure, Terminator],
  parse: cf.BranchOp.spec.parse,
  print: cf.BranchOp.spec.print,
  verify: cf.BranchOp.spec.verify,
});

export const CondBrOp = defineOp({
  name: "llvm.cond_br",
  summary: "Jumps to one of two blocks.",
  operands: {
    condition: exactly(i1),
    trueDestOperands: variadic(AnyType),
    falseDestOperands: variadic(AnyType),
  },
  successors: { trueDest: "label", falseDest: "label" },
  traits: [Pure, Terminator],
  parse: cf.CondBranchOp.spec.parse,
  print: cf.CondBranchOp.spec.print,
  verify: cf.CondBranchOp.spec.verify,
});

Branches.attach(BrOp, ({ op }) => [op.operands]);
Branches.attach(CondBrOp, ({ trueDestOperands, falseDestOperands }) => [trueDestOperands, falseDestOperands]);
ChoosesPath.attach(
  CondBrOp,
  ({ condition }) =>
    (position, constant) =>
      constant(condition) !== boolAttr(position === 1),
);

export interface Edge {
  readonly label: BlockLabel;
  readonly values: readonly Value[];
}

/** Where a terminator may go, and what it passes there. */
export function edgesOf(op: Operation): Edge[] {
  return Branches.of(op)?.map((values, position) => ({ label: op.successors[position], values })) ?? [];
}
