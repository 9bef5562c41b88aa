/** The ops that compute on tensors in registers. Verifiers compare shapes and element types, never layouts. */

import type { FoldResult } from "../../../ir/index.ts";
import {
  attr,
  bitWidth,
  counted,
  defineOp,
  elementCount,
  FloatType,
  IntegerAttr,
  IntegerType,
  i8,
  i32,
  noMatch,
  optional,
  Pure,
  type RewriteResult,
  ScalarType,
  type TensorType,
  type Type,
  tensorType,
  updateTo,
  type VerifyContext,
  variadic,
  withoutEncoding,
} from "../../../ir/index.ts";
import { IndexList, IndexOperand } from "../operands.ts";
import { isNibble, isStorable, TileType } from "../types.ts";
import { Collective } from "./structure.ts";

const traits = [Pure, Collective];
const source = TileType;
const results = { result: TileType };
export const TYPED = "attr-dict `:` type($result)";
export const DIM = "`dim` `(` $dim `)`";

export function requireAxis(dim: number, type: TensorType, context: VerifyContext): void {
  if (dim < 0 || dim >= type.shape.length)
    context.error(`dim(${dim}) is not an axis of ${withoutEncoding(type)}`);
}

export function requireResult(
  actual: TensorType,
  shape: readonly number[],
  element: Type,
  context: VerifyContext,
): void {
  const expected = tensorType(shape, element);
  if (withoutEncoding(actual) !== expected)
    context.error(`gives ${expected}, but its type is ${withoutEncoding(actual)}`);
}

/** As in `arith`, the op and not the type says how integers are read. */
export function requireSignless(element: Type, context: VerifyContext): void {
  if (IntegerType.is(element) && element.signedness === "unsigned")
    context.error(
      `reads integers as signed, so it cannot take ${element}; use i${element.width} and arith.extui`,
    );
}

export const ReduceOp = defineOp({
  name: "tile.reduce",
  summary: "Removes an axis by combining along it. max and min skip NaN; integers other than i1 are signed.",
  description: "argmax and argmin give the position as i32, the first one on a tie.",
  operands: { source },
  attributes: { kind: attr.enum(["add", "max", "min", "argmax", "argmin"]), dim: attr.int },
  results,
  traits,
  format: `$kind $source ${DIM} ${TYPED}`,
  verify({ kind, source: { type }, dim, result }, context) {
    requireAxis(dim, type, context);
    requireSignless(type.element, context);
    requireResult(
      result.type,
      type.shape.toSpliced(dim, 1),
      kind.startsWith("arg") ? i32 : type.element,
      context,
    );
  },
});

export const ScanOp = defineOp({
  name: "tile.scan",
  summary: "Combines each element with all before it along an axis; with `reverse`, with all after it.",
  operands: { source },
  attributes: { kind: attr.enum(["add", "max", "min"]), dim: attr.int, reverse: attr.flag },
  results,
  traits,
  inferResults: ({ source }) => ({ result: source.type }),
  format: `$kind $source ${DIM} ($reverse^)? ${TYPED}`,
  verify({ source: { type }, dim }, context) {
    requireAxis(dim, type, context);
    requireSignless(type.element, context);
  },
});

export const BroadcastOp = defineOp({
  name: "tile.broadcast",
  summary: "Inserts an axis and repeats the tensor along it.",
  operands: { source },
  attributes: { dim: attr.int },
  results,
  traits,
  format: `$source ${DIM} ${TYPED}`,
  verify({ source: { type }, dim, result }, context) {
    requireAxis(dim, result.type, context);
    requireResult(result.type, type.shape.toSpliced(dim, 0, result.type.shape[dim]), type.element, context);
  },
});

export const SplatOp = defineOp({
  name: "tile.splat",
  summary: "A tensor whose elements all equal a scalar.",
  operands: { value: ScalarType },
  results,
  traits,
  format: `$value ${TYPED}`,
  verify: ({ value, result }, context) => requireResult(result.type, result.type.shape, value.type, context),
});

export const IotaOp = defineOp({
  name: "tile.iota",
  summary: "Each element's position along an axis, plus a start.",
  operands: { start: optional(IndexOperand) },
  attributes: { dim: attr.int },
  results,
  traits,
  format: `${DIM} (\`from\` $start^)? ${TYPED}`,
  verify({ dim, result: { type } }, context) {
    requireAxis(dim, type, context);
    if (FloatType.is(type.element))
      context.error(`gives integers, but got ${type.element}; convert with arith.sitofp`);
  },
});

export const SliceOp = defineOp({
  name: "tile.slice",
  summary: "The part of a tensor that starts at the offsets and has the result's shape.",
  operands: { source, offsets: IndexList },
  results,
  traits,
  format: `$source \`\` \`[\` $offsets \`]\` ${TYPED}`,
  verify({ source: { type }, offsets, result }, context) {
    const { shape } = result.type;
    if (offsets.length !== type.shape.length || shape.length !== type.shape.length) {
      const given = `${counted(offsets.length, "offset")} and a result of rank ${shape.length}`;
      context.error(`slices a tensor of rank ${type.shape.length}, but has ${given}`);
    }
    requireResult(result.type, shape, type.element, context);
    for (const [axis, offset] of offsets.entries()) {
      const start = typeof offset === "number" ? offset : 0;
      if (start >= 0 && start + shape[axis] <= type.shape[axis]) continue;
      const part = `${shape[axis]} elements${typeof offset === "number" ? ` from ${offset}` : ""}`;
      context.error(`takes ${part} on axis ${axis}, which has extent ${type.shape[axis]}`);
    }
  },
  // Only a literal offset can pick registers; any other goes through memory.
  canonicalize({ op, source, offsets, result }, rewriter): RewriteResult {
    const literals = offsets.map((offset, axis) => {
      const constant = typeof offset === "number" ? undefined : rewriter.constant(offset);
      const start = IntegerAttr.is(constant) ? Number(constant.value) : -1;
      return start >= 0 && start + result.type.shape[axis] <= source.type.shape[axis] ? start : offset;
    });
    if (literals.every((literal, axis) => literal === offsets[axis]))
      return noMatch("no offset is a constant");
    return updateTo(SliceOp.update(op, { offsets: literals }));
  },
});

export const ConcatOp = defineOp({
  name: "tile.concat",
  summary: "Joins tensors along an axis, on which alone their extents may differ.",
  operands: { sources: variadic(TileType) },
  attributes: { dim: attr.int },
  results,
  traits,
  format: `$sources ${DIM} ${TYPED}`,
  verify({ sources, dim, result }, context) {
    const { type } = sources[0] ?? context.error("needs at least one tensor");
    requireAxis(dim, type, context);
    const across = ({ shape, element }: TensorType): Type =>
      tensorType(
        shape.map((extent, axis) => (axis === dim ? 1 : extent)),
        element,
      );
    const other = sources.find((value) => across(value.type) !== across(type));
    if (other)
      context.error(`joins tensors that differ only on axis ${dim}, but got ${type} and ${other.type}`);
    const extent = sources.reduce((sum, part) => sum + part.type.shape[dim], 0);
    requireResult(result.type, type.shape.with(dim, extent), type.element, context);
  },
});

export const ReshapeOp = defineOp({
  name: "tile.reshape",
  summary: "The same elements, in row-major order, under another shape.",
  operands: { source },
  results,
  traits,
  format: `$source ${TYPED}`,
  verify({ source: { type }, result }, context) {
    const [before, after] = [elementCount(type.shape), elementCount(result.type.shape)];
    if (before !== after) context.error(`cannot reshape ${before} elements into ${after}`);
    requireResult(result.type, result.type.shape, type.element, context);
  },
  fold: ({ source, result }) => (source.type === result.type ? source : undefined),
});

export const PermuteOp = defineOp({
  name: "tile.permute",
  summary: "Reorders axes: axis i of the result is axis order[i] of the source.",
  operands: { source },
  attributes: { order: attr.ints },
  results,
  traits,
  format: `$source \`by\` $order ${TYPED}`,
  verify({ source: { type }, order, result }, context) {
    const rank = type.shape.length;
    if (order.length !== rank || !type.shape.every((_, axis) => order.includes(axis))) {
      context.error(`order [${order.join(", ")}] must list each of ${rank} axes once`);
    }
    const shape = order.map((axis) => type.shape[axis]);
    requireResult(result.type, shape, type.element, context);
  },
});

export const BitcastOp = defineOp({
  name: "tile.bitcast",
  summary: "The same bits as another element type, little-endian. The last extent scales with the widths.",
  operands: { source },
  results,
  traits,
  format: `$source ${TYPED}`,
  verify({ source: { type }, result }, context) {
    const { element } = result.type;
    if (![type.element, element].every((it) => isStorable(it) || isNibble(it))) {
      context.error(
        `casts between integers and floats of 4 to 64 bits, but got ${type.element} and ${element}`,
      );
    }
    const last = ((type.shape.at(-1) ?? 1) * bitWidth(type.element)) / bitWidth(element);
    if (!Number.isInteger(last) || (type.shape.length === 0 && last !== 1)) {
      context.error(`cannot divide the last axis of ${withoutEncoding(type)} into elements of ${element}`);
    }
    requireResult(result.type, type.shape.length === 0 ? [] : type.shape.with(-1, last), element, context);
  },
  fold({ source, result }, context): FoldResult {
    const original = context.producer(source, BitcastOp)?.source;
    return [source, original].find((value) => value?.type === result.type);
  },
});

export const UnpackOp = defineOp({
  name: "tile.unpack",
  summary: "Splits each byte into two 4-bit integers, low half first, and widens them to i8.",
  operands: { source },
  attributes: { signedness: attr.enum(["signed", "unsigned"]) },
  results,
  traits,
  format: `$signedness $source ${TYPED}`,
  verify({ source: { type }, result }, context) {
    const last = type.shape.at(-1);
    if (type.element !== i8 || last === undefined) {
      return context.error(`unpacks i8 tensors with at least one axis, but got ${withoutEncoding(type)}`);
    }
    requireResult(result.type, type.shape.with(-1, 2 * last), i8, context);
  },
});

export const ConvertLayoutOp = defineOp({
  name: "tile.convert_layout",
  summary: "The same tensor, spread differently over threads.",
  operands: { source },
  results,
  traits,
  format: `$source ${TYPED}`,
  verify: ({ source: { type }, result }, context) =>
    requireResult(result.type, type.shape, type.element, context),
  fold: ({ source, result }) => (source.type === result.type ? source : undefined),
});
