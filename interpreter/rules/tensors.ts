/** The tile ops that rearrange and reduce tensors. */

import * as tile from "../../dialects/tile/index.ts";
import type { TensorType, Value, ViewOf } from "../../ir/index.ts";
import {
  countElements,
  elementCodec,
  rowMajorStrides,
  type Scalar,
  stridedPositions,
} from "../../numerics/index.ts";
import { type Agent, defineRule } from "../agent.ts";
import { combiners } from "../combiners.ts";
import { elementName, Fault, Tile } from "../values.ts";

type Tensor = Value<TensorType>;

function codecOf({ type }: Tensor) {
  return elementCodec(elementName(type.element));
}

/** The tensor whose element at each index is the source's at `first` plus the index times `strides`. */
function rearranged(
  agent: Agent,
  source: Tensor,
  result: Tensor,
  strides: readonly number[],
  first = 0,
): [Tile] {
  const { elements } = agent.tile(source);
  const positions = stridedPositions(result.type.shape, strides, first);
  return [Tile.generate(result.type, (i) => elements[positions[i]])];
}

/** Where each line along `dim` starts, and how its elements follow each other. */
export function linesOf(
  { type: { shape } }: Tensor,
  dim: number,
  reverse = false,
): { starts: Float64Array; stride: number; length: number } {
  const strides = rowMajorStrides(shape);
  const first = reverse ? (shape[dim] - 1) * strides[dim] : 0;
  const starts = stridedPositions(shape.toSpliced(dim, 1), strides.toSpliced(dim, 1), first);
  return { starts, stride: reverse ? -strides[dim] : strides[dim], length: shape[dim] };
}

function reduceLine(
  kind: ViewOf<typeof tile.ReduceOp>["kind"],
  length: number,
  at: (i: number) => Scalar,
): Scalar {
  const combine = combiners[kind === "argmax" ? "max" : kind === "argmin" ? "min" : kind];
  let total = at(0);
  for (let i = 1; i < length; i++) total = combine(total, at(i));
  if (!kind.startsWith("arg")) return total;
  for (let i = 0; i < length; i++) if (at(i) === total) return BigInt(i);
  return 0n;
}

defineRule(tile.ReduceOp, ({ kind, source, dim, result }, agent) => {
  const { elements } = agent.tile(source);
  const { starts, stride, length } = linesOf(source, dim);
  const { fit } = codecOf(result);
  return [
    Tile.generate(result.type, (line) =>
      fit(reduceLine(kind, length, (i) => elements[starts[line] + i * stride])),
    ),
  ];
});

defineRule(tile.ReduceAllOp, ({ kind, source, result }, agent) => {
  const { elements } = agent.tile(source);
  return [elementCodec(elementName(result.type)).fit(reduceLine(kind, elements.length, (i) => elements[i]))];
});

defineRule(tile.ExtractOp, ({ source, indices }, agent) => {
  const { shape, elements } = agent.tile(source);
  const at = indices.map((index) => agent.index(index));
  if (at.some((position, axis) => position < 0 || position >= shape[axis]))
    throw new Fault(`takes element [${at.join(", ")}] of a tensor of ${shape.join("x")}`);
  return [elements[at.reduce((flat, position, axis) => flat * shape[axis] + position, 0)]];
});

defineRule(tile.ScanOp, ({ kind, source, dim, reverse, result }, agent) => {
  const { elements } = agent.tile(source);
  const { starts, stride, length } = linesOf(source, dim, reverse);
  const { fit } = codecOf(result);
  const scanned = Tile.zeros(result.type);
  for (const start of starts) {
    let total = elements[start];
    for (let i = 0; i < length; i++) {
      if (i > 0) total = combiners[kind](total, elements[start + i * stride]);
      scanned.elements[start + i * stride] = fit(total);
    }
  }
  return [scanned];
});

defineRule(tile.BroadcastOp, ({ source, dim, result }, agent) =>
  rearranged(agent, source, result, rowMajorStrides(source.type.shape).toSpliced(dim, 0, 0)),
);

defineRule(tile.PermuteOp, ({ source, order, result }, agent) => {
  const strides = rowMajorStrides(source.type.shape);
  return rearranged(
    agent,
    source,
    result,
    order.map((axis) => strides[axis]),
  );
});

defineRule(tile.SliceOp, ({ source, offsets, result }, agent) => {
  const { shape } = source.type;
  const strides = rowMajorStrides(shape);
  let first = 0;
  for (const [axis, size] of result.type.shape.entries()) {
    const offset = agent.index(offsets[axis]);
    if (offset < 0 || offset + size > shape[axis]) {
      throw new Fault(
        `takes ${size} elements from ${offset} on axis ${axis}, which has extent ${shape[axis]}`,
      );
    }
    first += offset * strides[axis];
  }
  return rearranged(agent, source, result, strides, first);
});

defineRule(tile.ConcatOp, ({ sources, dim, result }, agent) => {
  const parts = sources.map((source) => agent.tile(source).elements);
  const runs = sources.map(({ type }) => countElements(type.shape.slice(dim)));
  const joined = Tile.zeros(result.type);
  for (let line = 0, at = 0; at < joined.elements.length; line++) {
    for (const [part, run] of runs.entries())
      for (let i = 0; i < run; i++) joined.elements[at++] = parts[part][line * run + i];
  }
  return [joined];
});

defineRule(tile.SplatOp, ({ value, result: { type } }, agent) => [
  new Tile(type.shape, Tile.zeros(type).elements.fill(agent.scalar(value))),
]);

defineRule(tile.IotaOp, ({ start = 0, dim, result }, agent) => {
  const { shape } = result.type;
  const first = BigInt(typeof start === "number" ? start : agent.scalar(start));
  const line = Array.from({ length: shape[dim] }, (_, i) => codecOf(result).fit(first + BigInt(i)));
  const stride = rowMajorStrides(shape)[dim];
  return [Tile.generate(result.type, (i) => line[Math.floor(i / stride) % line.length])];
});

for (const definition of [tile.ReshapeOp, tile.ConvertLayoutOp]) {
  defineRule(definition, ({ source, result }, agent) => [
    new Tile(result.type.shape, agent.tile(source).elements),
  ]);
}

defineRule(tile.BitcastOp, ({ source, result }, agent) => {
  const { elements } = agent.tile(source);
  const [from, to] = [codecOf(source), codecOf(result)];
  let bytes = new Uint8Array(elements.length * from.bytes);
  const written = new DataView(bytes.buffer);
  for (let i = 0; i < elements.length; i++) from.write(written, i * from.bytes, elements[i]);
  // The codec of a 4-bit type gives each element a byte of its own.
  const [wasSpread, isSpread] = [source, result].map(({ type }) => tile.isNibble(type.element));
  const read = bytes;
  if (wasSpread && !isSpread)
    bytes = read.slice(0, read.length / 2).map((_, i) => read[2 * i] | (read[2 * i + 1] << 4));
  if (isSpread && !wasSpread)
    bytes = Uint8Array.from({ length: 2 * read.length }, (_, i) => (read[i >> 1] >> (4 * (i & 1))) & 15);
  const view = new DataView(bytes.buffer);
  return [Tile.generate(result.type, (i) => to.read(view, i * to.bytes))];
});

defineRule(tile.UnpackOp, ({ signedness, source, result }, agent) => {
  const { elements } = agent.tile(source);
  const widen = signedness === "signed" ? BigInt.asIntN : BigInt.asUintN;
  return [Tile.generate(result.type, (i) => widen(4, BigInt(elements[i >> 1]) >> (i % 2 ? 4n : 0n)))];
});

defineRule(tile.InlinePtxOp, () => {
  throw new Fault("is PTX, which the interpreter cannot run; use the simulator or a GPU");
});
