/**
 * TileLang's tile sizes are hints too. Small tiles load the same operands again and again, and few large ones leave SMs
 * idle, so blocks are merged or split where the tensor cores and L2 would then be done sooner.
 */
import {
  bitWidth,
  cloneOp,
  collect,
  definePass,
  effectsOf,
  elementTypeOf,
  findOp,
  intOption,
  MemRefType,
  mapOps,
  type Operation,
  TensorType,
  terminatorOf,
  UseIndex,
  type Value,
  walk,
} from "tile-opt";
import { func, scf, tile } from "tile-opt/dialects";
import { bypassShared } from "../bypass-shared.ts";
import { WARP, WARPGROUP } from "../control/threads.ts";
import {
  accumulatorsOf,
  bytesOf,
  FEW_ACCUMULATOR_REGISTERS,
  isExplicit,
  MOST_SHARED_BYTES,
  sharedBytesOf,
  WGMMA_ROWS,
} from "../occupancy.ts";
import { additionOf, type Direction, directionOf, endsOf, isSplatConstant, shapeOf } from "./axes.ts";
import { merge } from "./merge.ts";
import { type Grid, transferOf } from "./resize.ts";
import { split } from "./split.ts";

/** For one SM of an H100, in each cycle. */
const RATES = { operations: 4096, l2Bytes: 45, mmaSyncShare: 0.6 };
const PARTS = [2, 4, 8];
/** Of the time before, at most. */
const WORTH_A_CHANGE = 0.9;
const LEAST_EXTENT = 64;
const MOST_EXTENT = 256;
/** For each thread. One warpgroup with a single MMA takes tiles in turn with another. */
const MOST_REGISTERS = { takingTurns: 128, twoWarpgroups: 144 };
/** Barriers, and the scratch space of layouts. */
const SPARE_SHARED_BYTES = 8192;

const pointsOf = ({ bounds }: Grid): (number | undefined)[] =>
  bounds.map((bound) => (typeof bound === "number" ? bound : undefined));

const inLoops = (grid: Grid, uses: UseIndex): Operation[] => {
  const found: Operation[] = [];
  walk(grid.body, (op) => void (uses.ancestors(op).some((outer) => scf.ForOp.is(outer)) && found.push(op)));
  return found;
};

function bytesMovedBy(op: Operation): number {
  const ends = endsOf(op);
  const near = ends?.find(({ region }) => region?.space !== "global");
  const value = near?.operand.buffer ?? tile.AtomicOp.match(op)?.value ?? op.results[0];
  if (!value || !(TensorType.is(value.type) || tile.SharedType.is(value.type))) return 0;
  const { shape, element } = value.type;
  const sizes = near?.region?.sizes.map((size, axis) => (typeof size === "number" ? size : shape[axis]));
  return bytesOf({ shape: sizes ?? shape, element });
}

/** What one iteration of every tile takes. The two units overlap, but not fully. */
function cyclesOf(grid: Grid, sms: number): number {
  let [tensor, l2] = [0, 0];
  for (const op of inLoops(grid, UseIndex.of(grid.op))) {
    const gemm = tile.GemmOp.match(op);
    if (gemm) {
      const [m, n] = gemm.result.type.shape;
      const sizes = (gemm.a.sizes ?? shapeOf(gemm.a.buffer) ?? []).map(Number);
      const { type } = gemm.a.buffer;
      const bits = bitWidth(tile.SharedType.is(type) ? type.element : elementTypeOf(type));
      const k = sizes[sizes.length - (gemm.transposeA ? 2 : 1)];
      tensor += (m * n * k * bits) / 8 / RATES.operations / (m % WGMMA_ROWS === 0 ? 1 : RATES.mmaSyncShare);
    } else if (op.operands.some(({ type }) => MemRefType.is(type))) {
      l2 += bytesMovedBy(op) / RATES.l2Bytes;
    }
  }
  const tiles = pointsOf(grid).reduce<number>((count, points) => count * (points ?? 1), 1);
  return Math.ceil(tiles / sms) * Math.hypot(tensor, l2);
}

/** With as many warpgroups as its accumulators need, if it fits on an SM. */
function fitted(op: Operation): Grid | undefined {
  const [grid, uses] = [tile.GridOp.view(op), UseIndex.of(op)];
  const others = collect(grid.body, scf.ForOp)
    .flatMap(({ body }) => terminatorOf(body)?.operands ?? [])
    .flatMap((value) =>
      TensorType.is(value.type) && !uses.producer(value, tile.GemmOp) ? [value.type] : [],
    );
  const registers =
    [...accumulatorsOf(grid), ...others].reduce((sum, type) => sum + bytesOf(type), 0) / 4 / WARPGROUP;
  const isSingle = collect(grid.body, tile.GemmOp).length === 1;
  const warpgroups = registers <= (isSingle ? MOST_REGISTERS.takingTurns : FEW_ACCUMULATOR_REGISTERS) ? 1 : 2;
  const fits =
    registers <= 2 * MOST_REGISTERS.twoWarpgroups &&
    sharedBytesOf(grid, 2) + SPARE_SHARED_BYTES <= MOST_SHARED_BYTES;
  return fits
    ? tile.GridOp.view(tile.GridOp.update(op, { warps: (warpgroups * WARPGROUP) / WARP }))
    : undefined;
}

/** Whether blocks never see each other's work, and all that they write is divided along the direction. */
function isDivisible(grid: Grid, direction: Direction): boolean {
  const [read, written] = [new Set<Value>(), new Set<Value>()];
  const sums = collect(grid.body, tile.GemmOp)
    .filter(({ a, result }) => direction.has(a.buffer) && !direction.has(result))
    .map((gemm) => additionOf(gemm, UseIndex.of(grid.op)));
  const objects = findOp(grid.body, (op) => {
    if (op.regions.length > 0) return !scf.ForOp.is(op) && !scf.IfOp.is(op);
    const transfer = transferOf(op, direction);
    const isGlobal = op.operands.some(({ type }) => MemRefType.is(type));
    if (!transfer && isGlobal && [...op.operands, ...op.results].some((value) => direction.has(value)))
      return true;
    if (tile.AtomicLoadOp.is(op)) return true;
    const effects = effectsOf(op)?.filter(({ value }) => !value || !shapeOf(value));
    for (const { kind, operand, value } of effects ?? [])
      if (value) (kind === "read" && operand !== "destination" ? read : written).add(value);
    return !effects || (!transfer && !sums.includes(op) && effects.some(({ kind }) => kind !== "read"));
  });
  return !objects && ![...written].some((buffer) => read.has(buffer));
}

const isRemade = (op: Operation): boolean =>
  op.results.some(shapeOf) && (isSplatConstant(op) || tile.SplatOp.is(op) || tile.IotaOp.is(op));

/** Gives each use its own constant, splat or iota. One that two ops share would tie their axes together. */
function unshared(grid: Operation, uses: UseIndex): Grid {
  return tile.GridOp.view(
    mapOps(grid, (op) => {
      const copies: Operation[] = [];
      const operands = op.operands.map((value) => {
        const made = uses.definingOp(value);
        if (!made || !isRemade(made)) return value;
        copies.push(cloneOp(made));
        return copies[copies.length - 1].results[0];
      });
      return isRemade(op) ? [] : [...copies, op.with({ operands })];
    }),
  );
}

function* candidatesOf(grid: Grid, uses: UseIndex, sms: number): Generator<Operation | undefined> {
  const points = pointsOf(grid);
  const tiles = points.reduce<number>((count, along) => count * (along ?? Infinity), 1);
  const gemms = inLoops(grid, uses).flatMap((op) => tile.GemmOp.match(op) ?? []);
  const seeds = gemms.flatMap(({ result }) =>
    result.type.shape.map((extent, dim) => ({ result, dim, extent })),
  );
  const found: Direction[] = [];
  for (const { result, dim, extent } of seeds) {
    if (extent === 1 || found.some((known) => known.get(result) === dim)) continue;
    const direction = directionOf(grid.op, [result, dim]);
    if (direction) found.push(direction);
    if (!direction || !isDivisible(grid, direction)) continue;
    if (2 * tiles <= sms && extent % (2 * LEAST_EXTENT) === 0)
      yield split(grid, 0, points[0] ?? 1, direction, extent);
    for (const [axis, along = 1] of points.entries())
      for (const parts of PARTS.filter((count) => along % count === 0 && count * extent <= MOST_EXTENT))
        yield merge(grid, { axis, points: along, parts }, direction, extent, uses);
  }
}

function retile(root: Operation, op: Operation, sms: number): Operation {
  const given = tile.GridOp.view(op);
  if (
    given.cluster ||
    given.steps.some((step) => step !== 1) ||
    findOp(op, isExplicit) ||
    !findOp(op, (inner) => tile.GemmOp.is(inner))
  )
    return op;
  const usesWith = (grid: Grid): UseIndex =>
    UseIndex.of(mapOps(root, (other) => (other === op ? grid.op : undefined)));
  const start = unshared(bypassShared(op, { inputs: false }), UseIndex.of(root));
  let best = start;
  for (let grid: Grid | undefined; grid !== best; ) {
    grid = best;
    let limit = WORTH_A_CHANGE * cyclesOf(grid, sms);
    for (const candidate of candidatesOf(grid, usesWith(grid), sms)) {
      const cycles = candidate ? cyclesOf(tile.GridOp.view(candidate), sms) : Infinity;
      const fit = candidate && cycles < limit ? fitted(candidate) : undefined;
      if (fit) [best, limit] = [fit, WORTH_A_CHANGE * cycles];
    }
  }
  return best === start ? op : best.op;
}

export const smsOption = intOption(
  0,
  "The SMs of the Hopper GPU to choose tile sizes for; 0 keeps the program's",
  { min: 0 },
);

export const retilePass = definePass({
  name: "tilelang-retile",
  summary:
    "Merges neighbouring blocks that load the same operands, or splits tiles that are too few for the device.",
  anchor: func.FuncOp,
  options: { sms: smsOption },
  run: (root, { sms }) =>
    mapOps(root, (op) => (sms > 0 && tile.GridOp.is(op) ? retile(root, op, sms) : undefined)),
});
