/** Ops that only move elements about. With the layouts that inference gave them, most just rename registers. */

import { shufflesOf, staysInThreads } from "../../analysis/rearrange.ts";
import * as arith from "../../dialects/arith/index.ts";
import {
  BitcastOp,
  BroadcastOp,
  ConcatOp,
  ConvertLayoutOp,
  layoutOf,
  PermuteOp,
  ReshapeOp,
  SliceOp,
  UnpackOp,
} from "../../dialects/tile/index.ts";
import {
  bitWidth,
  i8,
  i32,
  integerType,
  type Operation,
  type TensorType,
  type Type,
  type Value,
} from "../../ir/index.ts";
import { type RegisterLayout, registerAt, registerOffsets } from "../../layout/index.ts";
import { type ThreadBuilder, threadPattern } from "../thread/index.ts";
import { shuffled } from "./shuffles.ts";

type Lookup = (offset: readonly number[]) => Value | undefined;

/** Finds a thread's element by its offset from the thread's first. */
export function lookup(registers: readonly Value[], layout: RegisterLayout): Lookup {
  return (offset) => registers[registerAt(layout, offset) ?? -1];
}

function elementsOf(t: ThreadBuilder, tensor: Value): Lookup {
  return lookup(t.registers(tensor), layoutOf(tensor.type));
}

/** A register with no source is padding. */
export function assemble(t: ThreadBuilder, type: TensorType, element: Lookup): Value {
  return t.tensor(
    registerOffsets(layoutOf(type)).map((offset) => element(offset) ?? t.constant(0, type.element)),
    type,
  );
}

/** For an op that does not stay in threads. */
function byShuffles(t: ThreadBuilder, op: Operation, type: TensorType, sources: readonly Value[]): Value {
  const { layout, shuffles } =
    shufflesOf(op) ??
    t.fail(
      `'${op.name}' op moves elements between threads; run tile-expand-exchanges before lowering to threads`,
    );
  const registers = sources.flatMap((source) => t.registers(source));
  return assemble(
    t,
    type,
    shuffled(t, shuffles, (offset) => registers[registerAt(layout, offset) ?? 0]),
  );
}

const lowerConvertLayout = threadPattern(ConvertLayoutOp, ({ op, source, result }, t) => {
  if (!staysInThreads(op)) return byShuffles(t, op, result.type, [source]);
  return assemble(t, result.type, elementsOf(t, source));
});

const lowerBroadcast = threadPattern(BroadcastOp, ({ source, dim, result }, t) => {
  const elements = elementsOf(t, source);
  return assemble(t, result.type, (offset) => elements(offset.toSpliced(dim, 1)));
});

const lowerPermute = threadPattern(PermuteOp, ({ source, order, result }, t) =>
  assemble(t, result.type, lookup(t.registers(source), layoutOf(source.type).permute(order))),
);

const lowerReshape = threadPattern(ReshapeOp, ({ op, source, result }, t) => {
  if (!staysInThreads(op)) return byShuffles(t, op, result.type, [source]);
  const reshaped =
    layoutOf(source.type).reshape(source.type.shape, result.type.shape) ?? layoutOf(result.type);
  return assemble(t, result.type, lookup(t.registers(source), reshaped));
});

const lowerSlice = threadPattern(SliceOp, ({ op, source, offsets, result }, t) => {
  if (!staysInThreads(op)) return byShuffles(t, op, result.type, [source]);
  const elements = elementsOf(t, source);
  return assemble(t, result.type, (offset) => elements(offset.map((at, axis) => at + Number(offsets[axis]))));
});

const lowerConcat = threadPattern(ConcatOp, ({ op, sources, dim, result }, t) => {
  if (!staysInThreads(op)) return byShuffles(t, op, result.type, sources);
  const parts = sources.map((source) => elementsOf(t, source));
  const extent = sources[0].type.shape[dim];
  if (sources.some(({ type }) => type.shape[dim] !== extent))
    t.fail(`'${op.name}' op has unequal parts; run tile-expand first`);
  return assemble(t, result.type, (offset) =>
    parts[Math.floor(offset[dim] / extent)]?.(offset.with(dim, offset[dim] % extent)),
  );
});

/** The result whose last axis holds, for each source element, the `count` parts that `split` makes of it. */
function splitEach(
  t: ThreadBuilder,
  source: Value,
  type: TensorType,
  count: number,
  split: (element: Value) => readonly Value[],
): Value {
  const layout = layoutOf(source.type);
  const parts = t.registers(source).map(split);
  return assemble(t, type, (offset) => {
    const last = offset.at(-1) ?? 0;
    return parts[
      registerAt(layout, count === 1 ? offset : offset.with(-1, Math.floor(last / count))) ?? -1
    ]?.[last % count];
  });
}

const lowerBitcast = threadPattern(BitcastOp, ({ source, result: { type } }, t) => {
  const [from, to] = [bitWidth(source.type.element), bitWidth(type.element)];
  const reinterpret = (value: Value, result: Type): Value =>
    value.type === result ? value : t.create(arith.BitcastOp, { source: value, result }).result;
  if (from >= to)
    return splitEach(t, source, type, from / to, (element) =>
      t.unpack(from === to ? element : reinterpret(element, integerType(from)), type.element),
    );
  const elements = elementsOf(t, source);
  return assemble(t, type, (offset) => {
    const first = offset[offset.length - 1] * (to / from);
    const parts = Array.from({ length: to / from }, (_, part) => elements(offset.with(-1, first + part)));
    return parts.every((part) => part !== undefined) ? reinterpret(t.pack(parts), type.element) : undefined;
  });
});

const NIBBLE = 4;

const lowerUnpack = threadPattern(UnpackOp, ({ source, signedness, result }, t) =>
  splitEach(t, source, result.type, 2, (byte) => {
    const wide = t.cast(byte, i32);
    const shiftDown = signedness === "signed" ? arith.ShRSIOp : arith.ShRUIOp;
    return [1, 2].map((nibbles) =>
      t.cast(t.binary(shiftDown, t.binary(arith.ShLIOp, wide, 32 - nibbles * NIBBLE), 32 - NIBBLE), i8),
    );
  }),
);

export const rearrangementPatterns = [
  lowerConvertLayout,
  lowerBroadcast,
  lowerPermute,
  lowerReshape,
  lowerSlice,
  lowerConcat,
  lowerBitcast,
  lowerUnpack,
];
