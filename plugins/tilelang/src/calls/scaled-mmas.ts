/**
 * Block scales on Blackwell. TileLang keeps four scales in a 32-bit word, and 128 rows of those in four columns of
 * tensor memory. That is the arrangement of a `scales` buffer, whose further rows take further columns.
 */
import { i32, type Value } from "tile-opt";
import { tcgen05, tmem } from "tile-opt/dialects";
import type { RegionOperand } from "tile-opt/memory";
import type { Context, Memory } from "../context.ts";
import { when } from "../control/branches.ts";
import { inParallel } from "../control/parallel.ts";
import { numbers } from "../control/threads.ts";
import { inMemory, read, write } from "../memory/access.ts";
import { windowOf } from "../memory/addressed.ts";
import { bufferOf, SCALE_BLOCK } from "../memory/buffers.ts";
import { advanced, describe, pointee, regionOf } from "../memory/regions.ts";
import type { Call } from "../tree.ts";
import { Affine, Axis } from "../values/affine.ts";
import { compareIndices, not, TRUE } from "../values/arithmetic.ts";
import { floorMod, floorQuotient } from "../values/integers.ts";
import { bitsInMemory } from "../values/types.ts";
import { commit, inIssuingBlock, type Matrix, productOf, regionOperand, together } from "./mmas.ts";
import type { CallRules } from "./rule.ts";

/** The values of k that one instruction takes. */
const STEP = 32;

function scalesIn(c: Context, { storage }: ReturnType<typeof bufferOf>): Memory {
  const holdsScales =
    storage.space === "tmem" && tmem.TmemBufferType.is(storage.value.type) && storage.value.type.scales;
  return holdsScales
    ? storage
    : c.refuse(`'${storage.name}' must be filled by T.tcgen05_cp_warpx4 to hold scales`);
}

const firstRow = (c: Context, column: Affine): Affine =>
  floorQuotient(c, column, Affine.of(SCALE_BLOCK.columns), i32).times(SCALE_BLOCK.rows);

function copyScales(c: Context, { args, keywords }: Call): void {
  c.requireCollective("T.tcgen05_cp_warpx4");
  together(c, () => {
    const words = inMemory(c, advanced(pointee(c, args[0]), Affine.of(new Axis(SCALE_BLOCK.rows))));
    const source =
      (words && windowOf(c, words)) ??
      c.refuse("T.tcgen05_cp_warpx4 needs 128 words in a row of shared memory");
    const offsets = [c.index(firstRow(c, c.form(args[2]))), 0];
    const destination = {
      buffer: scalesIn(c, bufferOf(c, args[1])).value,
      offsets,
      sizes: [SCALE_BLOCK.rows, SCALE_BLOCK.columns],
    };
    c.emit(tcgen05.Tcgen05CpOp, {
      source: source.region,
      destination,
      pair: c.flag(keywords.get("use_2cta")),
    });
  });
}

/** Turns 128 words as 4x32 into 32x4, which is the order that `tcgen05.cp` reads. */
function transposeScales(c: Context, { args }: Call): void {
  const start = pointee(c, args[0]);
  const dimensions = [4, 32].map((extent) => ({ extent: Affine.of(extent) }));
  inParallel(c, { dimensions, isWhole: true }, ([i, j]) =>
    write(c, advanced(start, j.times(4).plus(i)), read(c, advanced(start, i.times(32).plus(j)))),
  );
}

function stepOf(matrix: Matrix, isLast: boolean, step: number): Matrix {
  const [at, axis] = [isLast ? 1 : 0, new Axis(STEP)];
  const dim = matrix.indices.length - 2 + at;
  const index = matrix.region.indices[dim].plus(step * STEP).plus(axis);
  return { ...matrix, indices: matrix.indices.with(dim, index), axes: matrix.axes.with(at, axis) };
}

/** The byte of its word that a scale is goes into the instruction, so each of the four gets a branch. */
function withByte(c: Context, byte: Affine, use: (byte: number) => void): void {
  for (const value of numbers(0, SCALE_BLOCK.columns))
    when(c, compareIndices(c, "eq", byte, value), () => use(value));
}

function scaledGemm(c: Context, call: Call): void {
  const { a, b, d, transposes, clears, barrier } = productOf(c, call);
  const { args, keywords, name } = call;
  if (d.buffer.storage.space !== "tmem" || [a, b].some(({ buffer }) => bitsInMemory(buffer.type) !== 8))
    c.refuse(`T.${name} has a counterpart only for fp8 operands and a result in tensor memory`);
  const pair = c.flag(keywords.get("use_2cta"));
  const scales = (value: Value, rows: number, byte: number): RegionOperand => {
    const { buffer, indices } = regionOf(c, value);
    return {
      buffer: scalesIn(c, buffer).value,
      offsets: [c.index(firstRow(c, indices[indices.length - 1])), byte],
      sizes: [rows, 1],
    };
  };
  together(c, () => {
    for (const step of numbers(0, c.number(args[7], "K") / STEP)) {
      const matrices = [stepOf(a, !transposes.transposeA, step), stepOf(b, transposes.transposeB, step), d];
      const [x, y, sum] = matrices.map(
        (matrix) => regionOperand(c, matrix) ?? c.refuse(`tcgen05 cannot take ${describe(matrix.region)}`),
      );
      const [byteA, byteB] = ["a", "b"].map((side) => {
        const span = Affine.of(c.number(keywords.get(`sf_${side}_granularity_k`), "the granularity"));
        return floorMod(
          c,
          floorQuotient(c, c.form(args[15]).plus(step * STEP), span, i32),
          Affine.of(SCALE_BLOCK.columns),
          i32,
        );
      });
      const accumulate = c.condition(step === 0 ? not(c, clears) : TRUE);
      withByte(c, byteA, (first) =>
        withByte(c, byteB.equals(byteA) ? Affine.of(first) : byteB, (second) => {
          const [scaleA, scaleB] = [
            scales(args[13], d.axes[0].extent, first),
            scales(args[14], d.axes[1].extent, second),
          ];
          c.emit(tcgen05.Tcgen05MmaOp, {
            a: x,
            b: y,
            d: sum,
            accumulate,
            scaleA,
            scaleB,
            ...transposes,
            pair,
          });
        }),
      );
    }
  });
  if (barrier) commit(c, barrier, pair);
}

export const scaledMmaRules: CallRules = {
  ptx_tcgen05_cp_warpx4: copyScales,
  ptx_tcgen05_sf_warp_transpose: transposeScales,
  tcgen05_gemm_blockscaled: (c, call) =>
    inIssuingBlock(c, c.flag(call.keywords.get("use_2cta")), () => scaledGemm(c, call)),
};
