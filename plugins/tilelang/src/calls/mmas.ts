/** Matrix products: the portable one, wgmma in flight, and tcgen05 into tensor memory. */
import {
  bitWidth,
  FloatType,
  f8E4M3FN,
  f16,
  f32,
  i1,
  i8,
  i16,
  i32,
  type Type,
  tensorType,
  type Value,
} from "tile-opt";
import { mbarrier, nvgpu, tcgen05, tile, tmem } from "tile-opt/dialects";
import type { RegionOperand } from "tile-opt/memory";
import type { Context } from "../context.ts";
import { when } from "../control/branches.ts";
import { type Element, inMemory, read, write } from "../memory/access.ts";
import { windowOf } from "../memory/addressed.ts";
import { axesOf, tileShapeOf } from "../memory/box.ts";
import { bufferOf } from "../memory/buffers.ts";
import { varyingAxes } from "../memory/fragments.ts";
import { describe, type Region, regionOf } from "../memory/regions.ts";
import type { Call } from "../tree.ts";
import { Affine, Axis, extentsOf } from "../values/affine.ts";
import { compareIndices, constantOf, datumOf, not, select, TRUE } from "../values/arithmetic.ts";
import { cast } from "../values/casts.ts";
import type { Datum } from "../values/emitter.ts";
import { heldAs, isFp4, isInteger, isUnsigned } from "../values/types.ts";
import { isUsedBy, onBarrier } from "./barriers.ts";
import type { CallRules } from "./rule.ts";

const BOTH_BLOCKS = 0b11;

/** A region's last two dimensions, on axes of their own. */
export interface Matrix extends Element {
  readonly region: Region;
  readonly axes: readonly Axis[];
}

function matrixOf(c: Context, value: Value): Matrix {
  const region = regionOf(c, value);
  const axes = region.extents
    .slice(-2)
    .map(
      ({ number }) =>
        new Axis(number ?? c.refuse(`${describe(region)} needs constant extents to be multiplied`)),
    );
  const indices = region.indices.map((start, dim) => start.plus(axes[dim - region.indices.length + 2] ?? 0));
  return { buffer: region.buffer, indices, region, axes };
}

export function regionOperand(c: Context, matrix: Matrix): RegionOperand | undefined {
  const access = matrix.buffer.storage.space === "global" ? undefined : inMemory(c, matrix);
  const window = access && !access.part ? windowOf(c, access) : undefined;
  const isMatrix =
    window &&
    tileShapeOf(window.sides).length === 2 &&
    axesOf(window.sides).every((axis, at) => axis === matrix.axes[at]);
  return isMatrix ? window.region : undefined;
}

function operand(c: Context, matrix: Matrix, type: Type): RegionOperand {
  const isDirect =
    matrix.buffer.storage.space === "shared" &&
    heldAs(matrix.buffer.type) === heldAs(type) &&
    bitWidth(matrix.buffer.type) >= 8;
  return (
    (isDirect ? regionOperand(c, matrix) : undefined) ?? {
      buffer: c.held(cast(c, read(c, matrix), type), matrix.axes),
      offsets: [],
    }
  );
}

/** The types in which the tile ops multiply these two without loss. */
export function factorTypes(a: Type, b: Type): Type[] {
  if (isInteger(a) && isInteger(b)) {
    const fitsByte = (type: Type): boolean => bitWidth(type) < 8 || type === i8;
    return Array(2).fill(fitsByte(a) && fitsByte(b) ? i8 : i32);
  }
  const [x, y] = [a, b].map((type) => (isFp4(type) ? f8E4M3FN : heldAs(type)));
  return x === y || (bitWidth(x) === 8 && bitWidth(y) === 8) ? [x, y] : [f32, f32];
}

interface Product {
  readonly a: Matrix;
  readonly b: Matrix;
  readonly d: Matrix;
  readonly transposes: { readonly transposeA: boolean; readonly transposeB: boolean };
  readonly clears: Datum;
  readonly barrier: Value | undefined;
}

export function productOf(c: Context, { args, name }: Call): Product {
  c.requireCollective(`T.${name}`);
  const [a, b, d] = args.slice(0, 3).map((region) => matrixOf(c, region));
  const transposes = { transposeA: c.flag(args[3]), transposeB: c.flag(args[4]) };
  return {
    a,
    b,
    d,
    transposes,
    clears: cast(c, c.evaluate(args[9]), i1),
    barrier: c.tree.bufferOf(args[10]) && args[10],
  };
}

/** The whole team works on a tile, whichever of its threads stand in the branch. */
export const together = (c: Context, run: () => void): void => c.moved({ parallel: [] }, run);

function inRegisters(c: Context, { a, b, d, transposes, clears }: Product, metadata?: Value): void {
  const [typeA, typeB] = factorTypes(a.buffer.type, b.buffer.type);
  const own = d.buffer.type;
  const sumType = isInteger(typeA)
    ? i32
    : own === f16 && (typeA === f16 || bitWidth(typeA) === 8)
      ? f16
      : bitWidth(typeA) > 32
        ? typeA
        : f32;
  const zero = constantOf(0, sumType);
  const start = clears.constant === 1 ? zero : select(c, clears, zero, cast(c, read(c, d), sumType));
  // TileLang rounds f32 inputs to tf32, and leaves fp8 sums in the tensor cores.
  const precision = typeA === f32 ? "tf32" : FloatType.is(typeA) && typeA.width === 8 ? "fast" : undefined;
  const fields = {
    a: operand(c, a, typeA),
    b: operand(c, b, typeB),
    c: c.held(start, d.axes),
    ...transposes,
    precision,
    metadata: metadata && { buffer: metadata, offsets: [] },
  } as const;
  const { result } = c.create(tile.GemmOp, fields as never, { name: d.buffer.storage.name });
  write(c, d, datumOf(result, d.axes, sumType));
}

function requirePair(c: Context): void {
  const blocks = c.kernel.clusterRank.range.max + 1n;
  if (blocks !== 2n) c.refuse(`use_2cta needs clusters of 2 blocks, but this kernel's have ${blocks}`);
}

/** Of a pair, the even block issues the MMA for both. */
export function inIssuingBlock(c: Context, pair: boolean, issue: () => void): void {
  if (pair) requirePair(c);
  when(c, pair ? compareIndices(c, "eq", c.kernel.clusterRank, 0) : TRUE, issue);
}

export function commit(c: Context, pointer: Value, pair: boolean): void {
  if (pair) requirePair(c);
  onBarrier(c, pointer, ({ group, slot, countThreads }) => {
    countThreads();
    c.emit(tcgen05.Tcgen05CommitOp, { group, slot, pair, multicast: pair ? BOTH_BLOCKS : undefined });
  });
}

/** A view of tensor memory under a narrower type is no region of it, so its elements move to a buffer of their own. */
function retyped(c: Context, { buffer, indices, axes: [rows, columns] }: Matrix): RegionOperand | undefined {
  const perWord = bitWidth(buffer.storage.type) / bitWidth(buffer.type);
  if (buffer.storage.space !== "tmem" || perWord <= 1 || columns.extent % perWord !== 0) return undefined;
  const digits = [new Axis(columns.extent / perWord), new Axis(perWord)];
  const column = indices[indices.length - 1].minus(Affine.of(columns)).plus(Affine.position(digits));
  const elements = c.held(read(c, { buffer, indices: indices.with(-1, column) }), [rows, ...digits]);
  const shape = extentsOf([rows, columns]);
  const result = tmem.TmemBufferType.get({ shape, element: heldAs(buffer.type), scales: false });
  const destination = { buffer: c.emit(tmem.TmemAllocOp, { result }), offsets: [] };
  c.emit(tile.StoreOp, { value: c.reshape(elements, shape), destination });
  return destination;
}

function inTensorMemory(
  c: Context,
  { a, b, d, transposes, clears, barrier }: Product,
  pair: boolean,
  waits: boolean,
): void {
  together(c, () => {
    const [x, y, sum] = [a, b, d].map(
      (matrix) =>
        regionOperand(c, matrix) ??
        (matrix === a && waits ? retyped(c, matrix) : undefined) ??
        c.refuse(
          matrix.buffer.type === matrix.buffer.storage.type
            ? `tcgen05 cannot take ${describe(matrix.region)}`
            : `tcgen05 cannot take a view of '${matrix.buffer.storage.name}' under another type; give it a buffer of its own`,
        ),
    );
    c.emit(tcgen05.Tcgen05MmaOp, {
      a: x,
      b: y,
      d: sum,
      accumulate: c.condition(not(c, clears)),
      ...transposes,
      pair,
    });
  });
  // `T.gemm` waits by itself, so its barrier matters only if the program waits there too.
  if (barrier && (!waits || isUsedBy(c, barrier, "mbarrier_wait_parity", 0))) commit(c, barrier, pair);
  if (!waits) return;
  if (pair) c.refuse("a T.gemm of two blocks has no counterpart in tile-opt; use T.tcgen05_gemm");
  const done = {
    group: c.emit(mbarrier.MbarrierAllocOp, {
      count: 1,
      result: mbarrier.MbarrierGroupType.get({ size: 1 }),
    }),
    slot: 0,
  };
  c.emit(tcgen05.Tcgen05CommitOp, done);
  c.emit(mbarrier.MbarrierWaitOp, { ...done, parity: 0 });
}

function gemm(c: Context, call: Call): void {
  const product = productOf(c, call);
  const pair = c.flag(call.keywords.get("use_2cta"));
  if (product.d.buffer.storage.space === "tmem")
    inIssuingBlock(c, pair, () => inTensorMemory(c, product, pair, call.name === "gemm"));
  else if (call.name === "tcgen05_gemm")
    c.refuse(`T.tcgen05_gemm needs its result in tensor memory, but ${describe(product.d.region)} is not`);
  else together(c, () => inRegisters(c, product));
}

/** Its arguments are A, its metadata, B and C, a transposition for each of the first three, and `clear_accum` at 11. */
function sparseGemm(c: Context, { args, name }: Call): void {
  c.requireCollective(`T.${name}`);
  const [a, e, b, d] = args.slice(0, 4).map((region) => matrixOf(c, region));
  if (
    ![8, 16].includes(bitWidth(a.buffer.type)) ||
    a.buffer.type !== b.buffer.type ||
    d.buffer.storage.space === "tmem" ||
    isUnsigned(a.buffer.type)
  )
    c.refuse(
      `T.${name} has a counterpart only for signed operands of 8 or 16 bits, and a result in registers`,
    );
  const rowsFirst = (matrix: Matrix, isTurned: Value): Matrix =>
    c.flag(isTurned) ? { ...matrix, axes: matrix.axes.toReversed() } : matrix;
  together(c, () => {
    const { axes } = rowsFirst(e, args[5]);
    const shape = [axes[0].extent, (axes[1].extent * bitWidth(e.buffer.type)) / 16];
    const metadata = c.emit(tile.BitcastOp, {
      source: c.held(read(c, e), axes),
      result: tensorType(shape, i16),
    });
    const transposes = { transposeA: false, transposeB: c.flag(args[6]) };
    inRegisters(
      c,
      {
        a: rowsFirst(a, args[4]),
        b,
        d,
        transposes,
        clears: cast(c, c.evaluate(args[11]), i1),
        barrier: undefined,
      },
      metadata,
    );
  });
}

/** It stays in flight until `T.wait_wgmma`, the next use of its result, or the next branch or loop. */
function wgmma(c: Context, call: Call): void {
  const product = productOf(c, call);
  const { a, b, d, transposes, clears } = product;
  const fragment = d.buffer.storage;
  together(c, () => {
    const isWhole =
      fragment.space === "fragment" &&
      fragment.type === d.buffer.type &&
      `${extentsOf(varyingAxes(fragment))}` === `${extentsOf(d.axes)}`;
    const right = isWhole && b.buffer.storage.space === "shared" ? regionOperand(c, b) : undefined;
    if (!right || fragment.space !== "fragment") return inRegisters(c, product);
    const left = operand(c, a, a.buffer.type);
    const earlier = c.inFlight.findLast((mma) => mma.fragment === fragment)?.accumulator;
    const start =
      earlier ?? c.held(clears.constant === 1 ? constantOf(0, fragment.type) : read(c, d), d.axes);
    const accumulate =
      clears.constant === 0 || (clears.constant === 1 && !earlier) ? undefined : c.condition(not(c, clears));
    c.inFlight.push({
      fragment,
      accumulator: c.emit(nvgpu.WgmmaOp, { a: left, b: right, c: start, accumulate, ...transposes }),
    });
    return undefined;
  });
}

export function awaitWgmmas(c: Context, pending: number): void {
  if (c.inFlight.length <= pending) return;
  const all = c.inFlight;
  c.inFlight = all.slice(all.length - pending);
  const done = all.filter(
    (mma, at) =>
      at < all.length - pending && all.findLast(({ fragment }) => fragment === mma.fragment) === mma,
  );
  const accumulators = done.map(({ accumulator }) => accumulator);
  const { results } = c.insert(nvgpu.WgmmaWaitOp.build({ pending, accumulators } as never, c.location));
  for (const [at, { fragment }] of done.entries())
    c.cells.set(fragment.cell, datumOf(results[at], varyingAxes(fragment), fragment.type));
}

export const mmaRules: CallRules = {
  gemm,
  gemm_sp: sparseGemm,
  wgmma_gemm_sp: sparseGemm,
  tcgen05_gemm: gemm,
  wgmma_gemm: wgmma,
  wait_wgmma: (c, { args }) => c.awaitMmas(c.number(args[0], "the count")),
  warpgroup_wait: (c, { args }) => c.awaitMmas(c.number(args[0], "the count")),
  tcgen05_mma_arrive: (c, { args, keywords }) => commit(c, args[0], c.flag(keywords.get("use_2cta"))),
  deallocate_tmem(c: Context, { args }) {
    const { storage } = bufferOf(c, args[0]);
    if (storage.space !== "tmem") c.refuse(`'${storage.name}' is not in tensor memory`);
    c.emit(tmem.TmemDeallocOp, { buffer: storage.value });
  },
};
