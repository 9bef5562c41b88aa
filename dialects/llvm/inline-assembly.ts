/** What only the export to upstream LLVM uses: inline assembly, its results, and parameters passed by value. */

import {
  AnyType,
  attr,
  defineOp,
  defineType,
  IntegerType,
  optional,
  type Parser,
  Pure,
  type Type,
  variadic,
} from "../../ir/index.ts";

export const PointerType = defineType<{ isPointer: true }>({
  name: "llvm.ptr",
  summary: "A generic address.",
  parse: () => ({ isPointer: true }),
  print: () => "",
});

export const pointer = PointerType.get({ isPointer: true });

/** Inside another of LLVM's types, a pointer drops its prefix. */
export function parseNested(parser: Parser): Type {
  return parser.accept("ptr") ? pointer : parser.type();
}

export function nestedText(type: Type): string {
  return type === pointer ? "ptr" : type.text;
}

export const ArrayType = defineType<{ count: number; element: Type }>({
  name: "llvm.array",
  summary: "A fixed number of elements.",
  parse(parser) {
    parser.expect("<");
    const count = parser.integer();
    parser.expect("x");
    const element = parseNested(parser);
    parser.expect(">");
    return { count, element };
  },
  print: ({ count, element }) => `<${count} x ${nestedText(element)}>`,
});

export const StructType = defineType<{ members: readonly Type[] }>({
  name: "llvm.struct",
  summary: "Several values as one.",
  parse(parser) {
    parser.expect("<");
    const members = parser.list("(", ")", () => parseNested(parser));
    parser.expect(">");
    return { members };
  },
  print: ({ members }) => `<(${members.map(nestedText).join(", ")})>`,
});

export const InlineAsmOp = defineOp({
  name: "llvm.inline_asm",
  summary: "Assembly text, with LLVM's constraints on its operands.",
  operands: { inputs: variadic(AnyType) },
  attributes: { has_side_effects: attr.flag, asm_string: attr.string, constraints: attr.string },
  results: { result: optional(AnyType) },
  format:
    "(`has_side_effects` $has_side_effects^)? attr-dict $asm_string `,` $constraints $inputs " +
    "`:` functional-type(operands, results)",
});

export const ExtractValueOp = defineOp({
  name: "llvm.extractvalue",
  summary: "One member of a struct.",
  operands: { container: StructType },
  attributes: { position: attr.ints },
  results: { result: AnyType },
  traits: [Pure],
  inferResults: ({ container, position }) => ({
    result: container.type.members[position[0]] ?? container.type,
  }),
  format: "$container `` $position attr-dict `:` type($container)",
  verify({ container, position }, context) {
    if (position.length !== 1 || !container.type.members[position[0]]) {
      context.error(`has no member [${position.join(", ")}] in ${container.type}`);
    }
  },
});

export const PtrToIntOp = defineOp({
  name: "llvm.ptrtoint",
  summary: "An address as an integer.",
  operands: { operand: PointerType },
  results: { result: IntegerType },
  traits: [Pure],
  format: "$operand attr-dict `:` type($operand) `to` type($result)",
});
