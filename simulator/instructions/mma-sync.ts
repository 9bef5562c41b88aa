/** The warp-level matrix instructions: mma.sync, ldmatrix, stmatrix and movmatrix. */
import { KINDS, WarpAgent } from "../checks/access.ts";
import { addressIn, resolve, resolvedBlock, takeSpace } from "../machine/addressing.ts";
import { type ElementType, elementType } from "../matrix/elements.ts";
import { readAccumulator, readFragmentA, readFragmentB, writeAccumulator } from "../matrix/fragments.ts";
import {
  type AccumulatorName,
  type Adder,
  FULL_ADDER,
  multiply,
  NARROW_ADDER_BITS,
  type Product,
} from "../matrix/product.ts";
import type { Decoder, InstructionTable } from "../program/decoder.ts";
import { ALIGNED, type Run } from "../program/program.ts";
import { MEMORY_STEPS } from "./load-store.ts";

export function takeAligned(decoder: Decoder): void {
  decoder.need("sync");
  decoder.need("aligned");
  decoder.members = ALIGNED;
}

export function takeMatrixShape(decoder: Decoder): [m: number, n: number, k: number] {
  const [, m, n, k] = decoder.match(/^m(\d+)n(\d+)k(\d+)$/) ?? decoder.invalid("the shape is missing");
  return [Number(m), Number(n), Number(k)];
}

export function takeAccumulatorType(decoder: Decoder): AccumulatorName {
  return decoder.need("f32", "f16", "s32");
}

/** The types of A and B, which must suit each other and the accumulator. */
export function takeOperandTypes(decoder: Decoder, accumulator: AccumulatorName): [ElementType, ElementType] {
  const [a, b] = [0, 1].map(() =>
    elementType(decoder.need("f16", "bf16", "tf32", "e4m3", "e5m2", "s8", "u8", "s4", "u4")),
  );
  const mixes = a.bits > 8 ? a !== b : a.bits !== b.bits;
  if (mixes || [a, b].some(({ format }) => (format === null) !== (accumulator === "s32")))
    decoder.invalid("the types do not go together");
  return [a, b];
}

function adderFor(architecture: number, { bits }: ElementType, k: number): Adder | null {
  if (architecture >= 90) return bits === 8 && architecture < 120 ? null : FULL_ADDER;
  return { bits: bits === 8 ? NARROW_ADDER_BITS : 24, passes: k * bits === 256 ? 2 : 1 };
}

function mma(decoder: Decoder): Run {
  const unmodelled = decoder.match(/^(sp|kind::|block_scale|f64|b1$)/);
  if (unmodelled) decoder.unsupported(`the modifier .${unmodelled.input}`);
  takeAligned(decoder);
  const [m, n, k] = takeMatrixShape(decoder);
  if (!decoder.syntax.opcode.includes(".row.col")) decoder.unsupported("a layout other than .row.col");
  decoder.need("row");
  decoder.need("col");
  const accumulator = takeAccumulatorType(decoder);
  const [a, b] = takeOperandTypes(decoder, accumulator);
  const addend = takeAccumulatorType(decoder);
  const rowBits = k * a.bits;
  if (
    n !== 8 ||
    !((m === 16 && (rowBits === 128 || rowBits === 256)) || (m === 8 && rowBits === 128 && a.format === null))
  ) {
    decoder.unsupported(`the shape m${m}n${n}k${k} for .${a.name}`);
  }
  const product: Product = {
    m,
    n,
    k,
    a,
    b,
    accumulator,
    saturates: decoder.flag("satfinite"),
    adder: adderFor(decoder.context.architecture, a, k),
  };
  const registersOf = (type: AccumulatorName): number => m / (type === "f16" ? 8 : 4);
  const aSlots = decoder.sources(1, (m * rowBits) / 1024);
  const bSlots = decoder.sources(2, rowBits / 128);
  const cSlots = decoder.sources(3, registersOf(addend));
  const dSlots = decoder.results(0, registersOf(accumulator));
  return (warp, mask) => {
    warp.requireWholeWarp(mask);
    readFragmentA(warp, aSlots, a, k);
    readFragmentB(warp, bSlots, b, k);
    readAccumulator(warp, cSlots, addend, m);
    multiply(warp, product);
    writeAccumulator(warp, dSlots, accumulator, m);
  };
}

/** Up to four 8x8 matrices of 16-bit elements, row after row. */
const tiles = new Int32Array(4 * 32);
const tileHalves = new Uint16Array(tiles.buffer);
const ROW_BYTES = 16;

function transposeTiles(count: number): void {
  for (let tile = 0; tile < 64 * count; tile += 64) {
    for (let row = 1; row < 8; row++) {
      for (let column = 0; column < row; column++) {
        const below = tileHalves[tile + 8 * row + column];
        tileHalves[tile + 8 * row + column] = tileHalves[tile + 8 * column + row];
        tileHalves[tile + 8 * column + row] = below;
      }
    }
  }
}

function copyLanes(to: Int32Array, toStart: number, from: Int32Array, fromStart: number): void {
  for (let lane = 0; lane < 32; lane++) to[toStart + lane] = from[fromStart + lane];
}

/** Lane 8j + r names row r of matrix j, and register j of lane l is word l of matrix j. */
function moveMatrices(decoder: Decoder, isLoad: boolean): Run {
  takeAligned(decoder);
  decoder.need("m8n8");
  const count = decoder.choose({ x1: 1, x2: 2, x4: 4 });
  const transposes = decoder.flag("trans");
  decoder.type("b16");
  const address = addressIn(takeSpace(decoder), decoder.address(isLoad ? 1 : 0));
  const slots = isLoad ? decoder.results(0, count) : decoder.sources(1, count);
  return (warp, mask) => {
    warp.requireWholeWarp(mask);
    const { order, ints, instruction } = warp;
    const access = isLoad
      ? order?.warpAccess(KINDS.load, instruction, WarpAgent.converged)
      : order?.laneAccess(KINDS.store, instruction);
    for (let tile = 0; !isLoad && tile < count; tile++) copyLanes(tiles, 32 * tile, ints, slots[tile]);
    if (!isLoad && transposes) transposeTiles(count);
    for (let lane = 0; lane < 8 * count; lane++) {
      const offset = resolve(warp, lane, address, ROW_BYTES, ROW_BYTES);
      const { words, shadow } = resolvedBlock(warp, lane).shared;
      let difference = 0;
      for (let word = 0, at = offset >> 2; word < 4; word++, at++) {
        difference |= words[at] ^ tiles[4 * lane + word];
        if (isLoad) tiles[4 * lane + word] = words[at];
        else words[at] = tiles[4 * lane + word];
      }
      if (order && access) shadow?.touch(order.focus(lane), access, offset, ROW_BYTES, difference === 0);
    }
    if (isLoad && transposes) transposeTiles(count);
    for (let tile = 0; isLoad && tile < count; tile++) copyLanes(ints, slots[tile], tiles, 32 * tile);
    if (!isLoad) order?.converge();
    warp.charge(MEMORY_STEPS);
  };
}

export const MMA_SYNC_INSTRUCTIONS: InstructionTable = {
  mma,
  ldmatrix: (decoder) => moveMatrices(decoder, true),
  stmatrix: (decoder) => moveMatrices(decoder, false),
  "movmatrix.sync.aligned.m8n8.trans.b16"(decoder) {
    decoder.members = ALIGNED;
    const source = decoder.source(1);
    const target = decoder.result(0);
    return (warp, mask) => {
      warp.requireWholeWarp(mask);
      copyLanes(tiles, 0, warp.ints, source);
      transposeTiles(1);
      copyLanes(warp.ints, target, tiles, 0);
    };
  },
};
