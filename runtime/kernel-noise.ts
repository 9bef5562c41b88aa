/** How far a correct compilation of a program may stray from the interpreter, beyond what f32 sums explain. */

import { TruncFOp } from "../dialects/arith/index.ts";
import * as nvgpu from "../dialects/nvgpu/index.ts";
import { Tcgen05MmaOp } from "../dialects/tcgen05/index.ts";
import * as tile from "../dialects/tile/index.ts";
import {
  bitWidth,
  elementTypeOf,
  FloatType,
  MemRefType,
  type Operation,
  type Type,
  UseIndex,
  walk,
} from "../ir/index.ts";
import { floatFormats, formatOfType } from "../numerics/index.ts";

/** Each partial sum in a narrow type is rounded, and there may be many. */
const NARROW_SUM_FACTOR = 4;
const TF32 = 2 ** -8;
/** Hopper's tensor cores keep 13 fraction bits while they sum fp8 products. */
const FP8 = { promoted: 2 ** -9, fast: 2 ** -5 };
const APPROXIMATE_FUNCTION = 2 ** -10;

/** For values rounded to a narrow type on the way, some of which round the other way. */
function roundingNoise(type: Type): number {
  const element =
    tile.bufferInfo(type)?.element ?? (nvgpu.AccumulatorType.is(type) ? type.element : elementTypeOf(type));
  const name = formatOfType(element.text);
  if (!name || name === "f64") return 0;
  const { width, fractionBits } = floatFormats[name];
  if (width > 16 || fractionBits === 0) return 0;
  // Two steps of a 16-bit type, and one of a coarser one.
  return (width === 16 ? 2 : 1) * 2 ** -fractionBits;
}

function productNoise(op: Operation): number {
  const input = tile.elementOf(tile.whole(op.operands[0]));
  if (!FloatType.is(input)) return 0;
  const precision = tile.GemmOp.match(op)?.precision;
  if (bitWidth(input) === 8) return tile.GemmOp.is(op) && precision !== "fast" ? FP8.promoted : FP8.fast;
  return precision && bitWidth(input) === 32 ? TF32 : 0;
}

function noiseOf(op: Operation, uses: UseIndex): number {
  const [result] = op.results;
  if ([tile.GemmOp, nvgpu.WgmmaOp, nvgpu.MmaSyncOp, Tcgen05MmaOp].some((definition) => definition.is(op))) {
    const accumulator = Tcgen05MmaOp.match(op)?.d.buffer ?? result;
    return Math.max(productNoise(op), accumulator ? NARROW_SUM_FACTOR * roundingNoise(accumulator.type) : 0);
  }
  const sum = tile.AtomicAddOp.match(op) ?? (nvgpu.TmaStoreOp.match(op)?.reduce && nvgpu.TmaStoreOp.view(op));
  if (sum) return NARROW_SUM_FACTOR * roundingNoise(sum.destination.buffer.type);
  if ((tile.ReduceOp.match(op) ?? tile.ScanOp.match(op))?.kind === "add") {
    return NARROW_SUM_FACTOR * roundingNoise(result.type);
  }
  const copy = tile.CopyOp.match(op) ?? tile.TransposeOp.match(op);
  if (copy) {
    const { type } = copy.destination.buffer;
    return MemRefType.is(type) || tile.elementOf(copy.source) === tile.elementOf(copy.destination)
      ? 0
      : roundingNoise(type);
  }
  const isMath = op.definition.dialect === "math";
  if (!isMath && !TruncFOp.is(op)) return 0;
  const isFinal = uses
    .users(result)
    .every((user) => MemRefType.is(tile.StoreOp.match(user)?.destination.buffer.type));
  const approximate = isMath && /afn|fast>/.test(String(op.attributes.fastmath)) && !/exp/.test(op.name);
  return Math.max(isFinal ? 0 : roundingNoise(result.type), approximate ? APPROXIMATE_FUNCTION : 0);
}

/** A share of the outputs' typical magnitude; zero for a program that computes in f32 or better. */
export function kernelNoise(module: Operation): number {
  const uses = UseIndex.of(module);
  let noise = 0;
  walk(module, (op) => {
    noise = Math.max(noise, noiseOf(op, uses));
  });
  return noise;
}
