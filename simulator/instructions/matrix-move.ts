/** ldmatrix, stmatrix and movmatrix. */
import { KINDS, WarpAgent } from "../checks/access.ts";
import { addressIn, resolve, resolvedBlock, takeSpace } from "../machine/addressing.ts";
import { packedElement } from "../matrix/elements.ts";
import type { Decoder, InstructionTable } from "../program/decoder.ts";
import { ALIGNED, type Run } from "../program/program.ts";
import { MEMORY_STEPS } from "./load-store.ts";
import { takeAligned } from "./mma-sync.ts";

const ROW_BYTES = 16;

/** Up to 32 rows. Between memory and registers they are rearranged, so that word 32j + l is register j of lane l. */
const tiles = new Int32Array(4 * 32);
const tileHalves = new Uint16Array(tiles.buffer);
const tileBytes = new Uint8Array(tiles.buffer);
const oldBytes = new Uint8Array(tileBytes.length);

/** Rearranges the first `registers` times eight rows. */
type Rearrangement = (registers: number) => void;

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

/** Each byte comes from the place that `source` gives for it. */
function permutingBytes(source: (at: number) => number): Rearrangement {
  return (registers) => {
    oldBytes.set(tileBytes);
    for (let at = 0; at < 8 * ROW_BYTES * registers; at++) tileBytes[at] = oldBytes[source(at)];
  };
}

/** Lane 4g + t gets rows 4t to 4t + 3: of column g in one register, and of column g + 8 in the next. */
const transposeLoadedBytes = permutingBytes((at) => (at & ~255) + ROW_BYTES * (at & 15) + ((at >> 4) & 15));

/** Lane 4g + t gives rows 2t and 2t + 1: of column g in its low half, and of column g + 8 in its high half. */
const transposeStoredBytes = permutingBytes((at) => {
  const [row, column] = [(at >> 4) & 7, at & 15];
  const lane = 4 * (column & 7) + (row >> 1);
  return (at & ~127) + 4 * lane + 2 * (column >> 3) + (row & 1);
});

/** Each of the 16 packed elements of a row goes to the low bits of a byte. */
function widening(bits: number): Rearrangement {
  return (registers) => {
    oldBytes.set(tileBytes);
    for (let at = 0; at < 8 * ROW_BYTES * registers; at++)
      tileBytes[at] = packedElement(oldBytes, at & ~15, at & 15, bits);
  };
}

interface Form {
  readonly registersPerMatrix: number;
  /** The bytes of a row that are not padding. */
  readonly usedBytes: number;
  readonly steps: readonly Rearrangement[];
}

function takeForm(decoder: Decoder, isLoad: boolean): Form {
  const shape = isLoad ? decoder.need("m8n8", "m16n16", "m8n16") : decoder.need("m8n8", "m16n8");
  const whole = { registersPerMatrix: 1, usedBytes: ROW_BYTES };
  if (shape === "m8n8") {
    decoder.type("b16");
    return { ...whole, steps: decoder.flag("trans") ? [transposeTiles] : [] };
  }
  if (shape !== "m8n16") decoder.need("trans");
  const format =
    shape === "m16n8"
      ? decoder.need("b8")
      : shape === "m8n16"
        ? decoder.need("b8x16")
        : decoder.need("b8", "b8x16");
  if (shape === "m16n8") return { ...whole, steps: [transposeStoredBytes] };
  const bits = format === "b8" ? 8 : decoder.choose({ b6x16_p32: 6, b4x16_p64: 4 });
  return {
    registersPerMatrix: shape === "m16n16" ? 2 : 1,
    usedBytes: 2 * bits,
    steps: [...(bits < 8 ? [widening(bits)] : []), ...(shape === "m16n16" ? [transposeLoadedBytes] : [])],
  };
}

/** Lane l names row l, counted through all the matrices. */
function moveMatrices(decoder: Decoder, isLoad: boolean): Run {
  takeAligned(decoder);
  const { registersPerMatrix, usedBytes, steps } = takeForm(decoder, isLoad);
  const count = registersPerMatrix * decoder.choose({ x1: 1, x2: 2, x4: 4 });
  if (count > 4) decoder.invalid("this shape takes .x1 or .x2");
  const address = addressIn(takeSpace(decoder), decoder.address(isLoad ? 1 : 0));
  const slots = isLoad ? decoder.results(0, count) : decoder.sources(1, count);
  return (warp, mask) => {
    warp.requireWholeWarp(mask);
    const { order, ints, instruction } = warp;
    const access = isLoad
      ? order?.warpAccess(KINDS.load, instruction, WarpAgent.converged)
      : order?.laneAccess(KINDS.store, instruction);
    for (let tile = 0; !isLoad && tile < count; tile++) copyLanes(tiles, 32 * tile, ints, slots[tile]);
    if (!isLoad) for (const step of steps) step(count);
    for (let lane = 0; lane < 8 * count; lane++) {
      const offset = resolve(warp, lane, address, ROW_BYTES, ROW_BYTES);
      const { words, shadow } = resolvedBlock(warp, lane).shared;
      let difference = 0;
      for (let word = 0, at = offset >> 2; word < 4; word++, at++) {
        difference |= words[at] ^ tiles[4 * lane + word];
        if (isLoad) tiles[4 * lane + word] = words[at];
        else words[at] = tiles[4 * lane + word];
      }
      if (order && access) shadow?.touch(order.focus(lane), access, offset, usedBytes, difference === 0);
    }
    if (isLoad) for (const step of steps) step(count);
    for (let tile = 0; isLoad && tile < count; tile++) copyLanes(ints, slots[tile], tiles, 32 * tile);
    if (!isLoad) order?.converge();
    warp.charge(MEMORY_STEPS);
  };
}

export const MATRIX_MOVE_INSTRUCTIONS: InstructionTable = {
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
