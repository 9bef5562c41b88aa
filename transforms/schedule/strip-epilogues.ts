/**
 * TMEM holds more than registers do. Where a large tensor is loaded from it only to be worked on element by
 * element and stored, that is done for one strip of columns at a time:
 *
 *   %t = tmem.load %d;  %u = f(%t);  store %u      =>      for each strip: tmem.load, f, store
 */

import { usesPairs } from "../../analysis/instructions/cta-pairs.ts";
import { pieces } from "../../analysis/instructions/matrix-operand.ts";
import {
  LoadOp,
  type RegionOperand,
  RoleOp,
  SliceOp,
  StoreOp,
  syncEffectsOf,
} from "../../dialects/tile/index.ts";
import { type Grid, warpsOf } from "../../dialects/tile/scope.ts";
import { TmemAllocOp, TmemLoadOp, TmemStoreOp } from "../../dialects/tmem/index.ts";
import {
  Builder,
  collect,
  Elementwise,
  findOp,
  LoopLike,
  MemRefType,
  mapOps,
  type Operation,
  substitute,
  type TensorType,
  UseIndex,
  type Value,
  type ViewOf,
} from "../../ir/index.ts";
import { eliminateDeadCode } from "../../rewrites/index.ts";
import { limits } from "../../targets/index.ts";
import { Dependences } from "./loops/dependences.ts";
import { defineGridPass } from "./loops/grid-pass.ts";
import { isStaticRegion, StripBuilder, type StripSource, stripOfRegion } from "./loops/strips.ts";

/** For each thread: a load of more than this many registers is cut into strips of that many. */
const MOST_WHOLE_REGISTERS = 96;
const STRIP_REGISTERS = 32;
/** Strips start at multiples of this many columns, which suits every type and shape of instruction. */
const COLUMN_UNIT = 32;

type Load = ViewOf<typeof TmemLoadOp>;
type Strip = readonly [start: number, width: number];

function storeOf(op: Operation): ViewOf<typeof StoreOp> | undefined {
  return StoreOp.match(op) ?? TmemStoreOp.match(op);
}

/** The stores and slices of columns that a load's elements end in, unless some other op needs them too. */
function endsOf(load: Load, uses: UseIndex): Operation[] | undefined {
  const [values, ends] = [new Set<Value>([load.result]), new Set<Operation>()];
  for (const value of values) {
    for (const user of uses.users(value)) {
      const [store, slice] = [storeOf(user), SliceOp.match(user)];
      const [row, column] = slice?.offsets ?? [];
      const cutsColumns =
        row === 0 &&
        slice?.result.type.shape[0] === load.result.type.shape[0] &&
        [column, slice.result.type.shape[1]].every((count) => Number(count) % COLUMN_UNIT === 0);
      if (user.hasTrait(Elementwise)) for (const result of user.results) values.add(result);
      else if (cutsColumns || (store && isStaticRegion(store.destination, store.value.type))) ends.add(user);
      else return undefined;
    }
  }
  return [...ends];
}

/** Whether the buffer still holds the same at each of the ends. */
function canPutOff({ op, source }: Load, ends: readonly Operation[], grid: Grid): boolean {
  const uses = UseIndex.of(grid.op);
  const siblings = uses.placeOf(op)?.block.operations ?? [];
  const paths = ends
    .map((end) => [end, ...uses.ancestors(end)])
    .map((path) => path.slice(0, path.findIndex((it) => siblings.includes(it)) + 1));
  const last = Math.max(...paths.flat().map((it) => siblings.indexOf(it)));
  const role = uses.enclosing(op, RoleOp)?.op;
  const isPrivate =
    !usesPairs(grid.op) &&
    uses.users(source.buffer).every((user) => uses.enclosing(user, RoleOp)?.op === role);
  const writesBack = (it: Operation): boolean => {
    const destination = TmemStoreOp.match(it)?.destination;
    return (
      ends.length === 1 && it === ends[0] && destination?.offsets.length === 0 && source.offsets.length === 0
    );
  };
  const interferes = (it: Operation): boolean =>
    // Another buffer might have taken these columns, were they free by then.
    TmemAllocOp.is(it) ||
    (!isPrivate && syncEffectsOf(it).length > 0) ||
    (it.operands.includes(source.buffer) && !writesBack(it) && !TmemLoadOp.is(it));
  const between = siblings.slice(siblings.indexOf(op) + 1, last + 1);
  return (
    !paths.flat().some((it) => it.hasTrait(LoopLike)) &&
    !between.some((it) => interferes(it) || findOp(it, interferes))
  );
}

/** Computes some columns of a tensor. */
function columnsOf(
  builder: Builder,
  whole: Value<TensorType>,
  strip: Strip,
  putOff: ReadonlySet<Operation>,
  grid: Grid,
): Value {
  const uses = UseIndex.of(grid.op);
  const neverChanges = ({ buffer }: RegionOperand): boolean =>
    MemRefType.is(buffer.type) && Dependences.of(grid.op).writersOf(buffer).length === 0;
  const source: StripSource = (value, axis, result) => {
    const op = uses.definingOp(value);
    const load = TmemLoadOp.match(op) ?? LoadOp.match(op);
    if (
      load &&
      isStaticRegion(load.source, value.type) &&
      (putOff.has(load.op) || neverChanges(load.source))
    ) {
      const fields = { source: stripOfRegion(builder, load.source, value.type, axis, strip), result };
      return builder.create(TmemLoadOp.is(op) ? TmemLoadOp : LoadOp, fields, { location: load.op.location })
        .result;
    }
    const offsets = result.shape.map(() => 0).with(axis, strip[0]);
    return builder.create(SliceOp, { source: value, offsets, result }).result;
  };
  return new StripBuilder(builder, strip[1], uses, source).of(whole, whole.type.shape.length - 1);
}

function stripEpilogues(grid: Grid): Operation {
  const loads = collect(grid.op, TmemLoadOp);
  if (loads.length === 0) return grid.op;
  const uses = UseIndex.of(grid.op);
  const putOff = new Set<Operation>();
  const widths = new Map<Operation, number>();
  for (const load of loads) {
    const { shape, encoding } = load.result.type;
    const threads = (warpsOf(uses.ancestors(load.op))?.count ?? grid.warps) * limits.warpSize;
    const width = Math.max(1, Math.floor((STRIP_REGISTERS * threads) / shape[0] / COLUMN_UNIT)) * COLUMN_UNIT;
    const isLarge =
      shape.length === 2 && shape[0] * shape[1] > MOST_WHOLE_REGISTERS * threads && shape[1] > width;
    const ends = isLarge && !encoding && shape[1] % COLUMN_UNIT === 0 ? endsOf(load, uses) : undefined;
    if (!ends || !canPutOff(load, ends, grid)) continue;
    putOff.add(load.op);
    for (const end of ends) widths.set(end, width);
  }
  if (putOff.size === 0) return grid.op;

  const slices = new Map<Value, Value>();
  const stripped = mapOps(grid.op, (op) => {
    const width = widths.get(op);
    if (!width) return undefined;
    const [builder, slice, store] = [new Builder(op.location), SliceOp.match(op), storeOf(op)];
    const part = (value: Value<TensorType>, strip: Strip): Value =>
      columnsOf(builder, value, strip, putOff, grid);
    if (slice)
      slices.set(slice.result, part(slice.source, [Number(slice.offsets[1]), slice.result.type.shape[1]]));
    if (!store) return builder.take();
    for (const strip of pieces(store.value.type.shape[1], width)) {
      const fields = {
        value: part(store.value, strip),
        destination: stripOfRegion(builder, store.destination, store.value.type, 1, strip),
      };
      builder.create(TmemStoreOp.is(op) ? TmemStoreOp : StoreOp, fields);
    }
    return builder.take();
  });
  return eliminateDeadCode(substitute(stripped, slices));
}

export const stripEpiloguesPass = defineGridPass(
  "tile-strip-epilogues",
  "Takes a large tensor from TMEM through its element-wise ops to its stores one strip of columns at a time.",
  stripEpilogues,
);
