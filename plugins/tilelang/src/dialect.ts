/**
 * TileLang's tree, node for node. An op with a result is a node of an expression: it does nothing where it
 * stands, and is evaluated by each statement that uses it. So a load reads at its statement, and a load that is
 * a call's argument may only name a place.
 */
import {
  AnyType,
  ArrayAttr,
  anyOf,
  attr,
  defineDialect,
  defineOp,
  defineType,
  FloatAttr,
  IntegerAttr,
  IntegerType,
  MemRefType,
  NoTerminator,
  optional,
  Pure,
  StringAttr,
  type Type,
  type Value,
  type VerifyContext,
  variadic,
} from "tile-opt";

export const BufferType = defineType<{ element: Type }>({
  name: "tilelang.buffer",
  summary: "A buffer of any scope. Its shape is on the op that declares it.",
  parse(parser) {
    parser.expect("<");
    const element = parser.type();
    parser.expect(">");
    return { element };
  },
  print: ({ element }) => `<${element}>`,
});

const TYPED = "attr-dict `:` type($result)";
const results = { result: AnyType };

export const ConstantOp = defineOp({
  name: "tilelang.constant",
  summary: "A number of the result's type, or a string.",
  attributes: { literal: attr.any },
  results,
  traits: [Pure],
  format: `\`(\` $literal \`)\` ${TYPED}`,
  verify({ literal }, context) {
    if (!IntegerAttr.is(literal) && !FloatAttr.is(literal) && !StringAttr.is(literal))
      context.error(`takes a number or a string, but got ${literal}`);
  },
});

const UNARY = ["not", "cast", "extent", "broadcast", "coordinate"] as const;
const ARITHMETIC = ["add", "sub", "mul", "div", "mod", "floordiv", "floormod", "min", "max"] as const;
const BINARY = [...ARITHMETIC, "eq", "ne", "lt", "le", "gt", "ge", "and", "or", "ramp"] as const;

export const ExprOp = defineOp({
  name: "tilelang.expr",
  summary: "An operator. `div` and `mod` truncate; `extent` is a size or stride, which is never negative.",
  operands: { inputs: variadic(AnyType) },
  attributes: { kind: attr.enum([...UNARY, ...BINARY, "select", "shuffle"]) },
  results,
  traits: [Pure],
  format: `$kind \`(\` $inputs \`)\` ${TYPED}`,
  verify({ kind, inputs }, context) {
    const wanted = kind === "select" ? 3 : UNARY.some((name) => name === kind) ? 1 : 2;
    if (kind !== "shuffle" && inputs.length !== wanted)
      context.error(`takes ${wanted} operands for ${kind}, but got ${inputs.length}`);
  },
});

export const LoadOp = defineOp({
  name: "tilelang.load",
  summary: "An element of a buffer.",
  operands: { buffer: BufferType, indices: variadic(AnyType) },
  results,
  traits: [Pure],
  format: `$buffer \`\` \`[\` $indices \`]\` ${TYPED}`,
});

export const CallOp = defineOp({
  name: "tilelang.call",
  summary: "One of TileLang's intrinsics or tile operators. `keywords` names its last operands.",
  operands: { inputs: variadic(AnyType) },
  attributes: { callee: attr.string, keywords: attr.of(ArrayAttr).optional() },
  results,
  format: `$callee \`(\` $inputs \`)\` (\`keywords\` $keywords^)? ${TYPED}`,
  verify({ inputs, keywords }, context) {
    const names = keywords?.elements ?? [];
    if (names.length > inputs.length || !names.every(StringAttr.is))
      context.error(`needs a string for each of its last operands, but has ${keywords}`);
  },
});

export const BufferOp = defineOp({
  name: "tilelang.buffer",
  summary: "Allocates a buffer in a scope; with `of`, declares one over an argument or over another buffer.",
  description:
    "`position` is where a layout puts an element, as an expression of its `coordinate`s along the axes.",
  operands: {
    shape: variadic(IntegerType),
    data: optional(anyOf(MemRefType, BufferType)),
    strides: variadic(IntegerType),
    offset: optional(IntegerType),
    position: optional(IntegerType),
  },
  attributes: { scope: attr.string, name: attr.string.default("buffer") },
  results: { result: BufferType },
  format:
    "$scope ` ` `[` $shape `]` (`of` $data^)? (`strides` ` ` `[` $strides^ `]`)? (`offset` $offset^)? (`position` $position^)? " +
    TYPED,
  verify({ shape, strides }, context) {
    if (strides.length > 0 && strides.length !== shape.length)
      context.error(`has ${shape.length} extents, but ${strides.length} strides`);
  },
});

export const BindOp = defineOp({
  name: "tilelang.bind",
  summary: "Evaluates an expression here, and names its value.",
  operands: { value: AnyType },
  results,
  inferResults: ({ value }) => ({ result: value.type }),
  format: "$value attr-dict",
});

export const StoreOp = defineOp({
  name: "tilelang.store",
  summary: "Writes an element of a buffer.",
  operands: { value: AnyType, buffer: BufferType, indices: variadic(AnyType) },
  format: "$value `to` $buffer `` `[` $indices `]` attr-dict",
});

export const EvaluateOp = defineOp({
  name: "tilelang.evaluate",
  summary: "Evaluates an expression for its effects.",
  operands: { value: AnyType },
  format: "$value attr-dict",
});

function requireCounter(counters: readonly Value[], context: VerifyContext): void {
  if (counters.length !== 1 || !IntegerType.is(counters[0].type))
    context.error(`takes one integer counter, but has (${counters.map(({ type }) => type).join(", ")})`);
}

export const ForOp = defineOp({
  name: "tilelang.for",
  summary: "Counts from `start` to below `start + extent`. A `thread_binding` loop is an axis of a launch.",
  operands: { start: IntegerType, extent: IntegerType, step: optional(IntegerType) },
  attributes: {
    kind: attr.enum(["serial", "parallel", "vectorized", "unrolled", "thread_binding"]),
    thread: attr.string.optional(),
  },
  regions: { body: "block" },
  traits: [NoTerminator],
  format: "$kind $start `,` $extent (`,` $step^)? attr-dict-with-keyword $body",
  verify: ({ body }, context) => requireCounter(body.arguments, context),
});

export const WhileOp = defineOp({
  name: "tilelang.while",
  summary: "Repeats its body while the condition, evaluated anew each time, holds.",
  operands: { condition: AnyType },
  regions: { body: "block" },
  traits: [NoTerminator],
  format: "$condition attr-dict-with-keyword $body",
});

export const IfOp = defineOp({
  name: "tilelang.if",
  summary: "A branch, which may differ from thread to thread.",
  operands: { condition: AnyType },
  regions: { thenBlock: "block", elseBlock: "optional-block" },
  traits: [NoTerminator],
  format: "$condition attr-dict-with-keyword $thenBlock (`else` $elseBlock^)?",
});

export const BlockOp = defineOp({
  name: "tilelang.block",
  summary: "A scope for buffers. Its attributes are the block's annotations.",
  regions: { body: "block" },
  traits: [NoTerminator],
  format: "attr-dict-with-keyword $body",
});

export const AttrOp = defineOp({
  name: "tilelang.attr",
  summary: "An annotation on the statements in it.",
  attributes: { key: attr.string },
  regions: { body: "block" },
  traits: [NoTerminator],
  format: "$key attr-dict-with-keyword $body",
});

export const tilelangDialect = defineDialect({
  name: "tilelang",
  summary: "TileLang's programs, as its parser leaves them.",
  types: [BufferType],
  operations: [
    ConstantOp,
    ExprOp,
    LoadOp,
    CallOp,
    BufferOp,
    BindOp,
    StoreOp,
    EvaluateOp,
    ForOp,
    WhileOp,
    IfOp,
    BlockOp,
    AttrOp,
  ],
});
