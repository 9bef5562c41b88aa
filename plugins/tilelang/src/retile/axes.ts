/** Finds the axes of a grid's tensors and shared buffers that run along the rows, or the columns, of its tile. */
import {
  blocksOf,
  ConstantLike,
  Elementwise,
  effectsOf,
  FloatAttr,
  IntegerAttr,
  MemRefType,
  type Operation,
  splatValueOf,
  TensorType,
  Terminator,
  terminatorOf,
  UseIndex,
  type Value,
  type ViewOf,
  walk,
} from "tile-opt";
import { arith, scf, tile } from "tile-opt/dialects";
import {
  type RegionOperand,
  type ResolvedRegion,
  resolveCopy,
  resolved,
  resolveRegion,
  resolveTensorAccess,
} from "tile-opt/memory";

export type Axis = readonly [value: Value, axis: number];

/** For each value that has it, the position of one axis along which no two elements meet, except in atomic sums. */
export type Direction = ReadonlyMap<Value, number>;

export function shapeOf({ type }: Value): readonly number[] | undefined {
  return TensorType.is(type) || tile.SharedType.is(type) ? type.shape : undefined;
}

export const isSplatConstant = (op: Operation): boolean =>
  op.hasTrait(ConstantLike) && splatValueOf(op.attributes.value) !== undefined;

export const isScalarOp = (op: Operation): boolean =>
  op.regions.length === 0 &&
  op.results.length > 0 &&
  !op.results.some(shapeOf) &&
  effectsOf(op)?.every(({ kind }) => kind === "read") === true;

/** One end of a transfer: a region, or a tensor. `axes[i]` pairs with the other end's `axes[i]`. */
export interface End {
  readonly operand: RegionOperand;
  readonly axes: readonly number[];
  readonly region?: ResolvedRegion;
}

/** The source and the destination of a copy, a load, a store or an atomic addition. */
export function endsOf(op: Operation): readonly [End, End] | undefined {
  const [load, store] = [tile.LoadOp.match(op), tile.StoreOp.match(op)];
  const pair = tile.CopyOp.match(op) ?? tile.AtomicAddOp.match(op);
  const source = load?.source ?? pair?.source ?? (store && { buffer: store.value, offsets: [] });
  const destination = load ? { buffer: load.result, offsets: [] } : (store ?? pair)?.destination;
  if (!source || !destination) return undefined;
  const end = (operand: RegionOperand, region: ResolvedRegion): End => ({
    operand,
    region,
    axes: region.kept,
  });
  const tensor = [source, destination].find(({ buffer }) => TensorType.is(buffer.type));
  if (tensor) {
    const memory = tensor === source ? destination : source;
    const { region, tensorAxes } = resolved(resolveTensorAccess(memory, shapeOf(tensor.buffer) ?? []));
    const held = { operand: tensor, axes: tensorAxes };
    return tensor === source ? [held, end(memory, region)] : [end(memory, region), held];
  }
  if (!tile.CopyOp.is(op) && !shapeOf(source.buffer)) return undefined;
  const regions = resolved(resolveCopy(source, destination));
  return [end(source, regions.source), end(destination, regions.destination)];
}

function transferAxes(ends: readonly End[]): Axis[][] {
  const onChip = ends.filter(({ region }) => region?.space !== "global");
  return (onChip[0]?.axes ?? []).flatMap((_, at) => {
    const extent = shapeOf(onChip[0].operand.buffer)?.[onChip[0].axes[at]];
    const spans = ({ region, axes }: End): boolean => {
      if (!region) return true;
      const size = region.sizes[axes[at]];
      const isAll =
        region.space === "global" || (region.offsets[axes[at]] === 0 && region.shape[axes[at]] === extent);
      // Only a transfer to or from global memory may stop short, and only at run time.
      return isAll && (typeof size === "number" ? size === extent : onChip.length === 1);
    };
    return ends.every(spans) ? [onChip.map(({ operand, axes }): Axis => [operand.buffer, axes[at]])] : [];
  });
}

/** The atomic addition to global memory that alone takes a GEMM's product. Any block may then add any of its terms. */
export function additionOf({ c, result }: ViewOf<typeof tile.GemmOp>, uses: UseIndex): Operation | undefined {
  const start = splatValueOf(arith.ConstantOp.match(uses.definingOp(c))?.value);
  const follow = (value: Value): Operation | undefined => {
    const [user, other] = uses.users(value);
    if (!user || other) return undefined;
    if (tile.ReshapeOp.is(user) || tile.PermuteOp.is(user)) return follow(user.results[0]);
    const atomic = tile.AtomicOp.match(user);
    const adds =
      atomic?.kind === "add" &&
      atomic.value === value &&
      !atomic.old &&
      (atomic.order ?? "relaxed") === "relaxed";
    const destination = (adds ? atomic : tile.AtomicAddOp.match(user))?.destination;
    return destination && MemRefType.is(destination.buffer.type) ? user : undefined;
  };
  return (FloatAttr.is(start) || IntegerAttr.is(start)) && Number(start.value) === 0
    ? follow(result)
    : undefined;
}

function gemmAxes(gemm: ViewOf<typeof tile.GemmOp>, uses: UseIndex): Axis[][] {
  const { a, b, c, result, transposeA, transposeB, scaleA, scaleB, metadata } = gemm;
  const isPlain = !(scaleA || scaleB || metadata || gemm.packedA || gemm.packedB);
  // One value in two places would be resized in both.
  if (!isPlain || result.type.shape.length !== 2 || new Set([a.buffer, b.buffer, c]).size < 3) return [];
  const axisOf = (factor: RegionOperand, isTransposed: boolean, dim: number): Axis | undefined => {
    const at = isTransposed ? 1 - dim : dim;
    if (TensorType.is(factor.buffer.type)) return [factor.buffer, at];
    const region = resolved(resolveRegion(factor));
    const axis = region.kept[at];
    return region.kept.length === 2 && region.sizes[axis] === region.shape[axis] && region.offsets[axis] === 0
      ? [factor.buffer, axis]
      : undefined;
  };
  const groups: (Axis | undefined)[][] = [
    [axisOf(a, transposeA, 0), [c, 0], [result, 0]],
    [axisOf(b, transposeB, 1), [c, 1], [result, 1]],
  ];
  if (additionOf(gemm, uses)) groups.push([axisOf(a, transposeA, 1), axisOf(b, transposeB, 0)]);
  return groups.filter((group): group is Axis[] => !group.includes(undefined));
}

const alike = (values: readonly Value[]): Axis[][] =>
  (shapeOf(values[0]) ?? []).map((_, axis) => values.map((value) => [value, axis]));

const shapedOf = (op: Operation): Value[] => [...op.operands, ...op.results].filter(shapeOf);

/** The groups of axes that an op takes position by position. */
function parallelAxes(op: Operation, uses: UseIndex): Axis[][] {
  const [[source], [result], shaped] = [op.operands, op.results, shapedOf(op)];
  if (shaped.length === 0) return [];
  const ends = endsOf(op);
  if (ends) return transferAxes(ends);
  if (tile.GemmOp.is(op)) return gemmAxes(tile.GemmOp.view(op), uses);
  const isFilled = tile.FillOp.match(op)?.destination.offsets.length === 0;
  const isMade = [tile.SplatOp, tile.IotaOp, tile.AllocOp].some((definition) => definition.is(op));
  if (op.hasTrait(Elementwise) || isSplatConstant(op) || isMade || isFilled) return alike(shaped);
  if (tile.SliceOp.is(op) || tile.ConcatOp.is(op))
    return alike(shaped).filter(
      (group) => new Set(group.map(([value, axis]) => shapeOf(value)?.[axis])).size === 1,
    );
  if (op.hasTrait(Terminator)) return shaped.flatMap((value) => alike([value]));
  const loop = scf.ForOp.match(op);
  if (loop || scf.IfOp.is(op))
    return op.results.flatMap((carried, at) =>
      alike([
        carried,
        ...blocksOf(op).flatMap((block) => terminatorOf(block)?.operands[at] ?? []),
        ...(loop ? [loop.inits[at], loop.body.arguments[at + 1]] : []),
      ]),
    );
  const paired = (from: number, to: number): Axis[] => [
    [source, from],
    [result, to],
  ];
  const [from, to] = [source, result].map((value) => (value && shapeOf(value)) ?? []);
  const [reduced, added] = [tile.ReduceOp.match(op)?.dim, tile.BroadcastOp.match(op)?.dim];
  if (reduced !== undefined) return to.map((_, axis) => paired(axis < reduced ? axis : axis + 1, axis));
  if (added !== undefined)
    return [...from.map((_, axis) => paired(axis, axis < added ? axis : axis + 1)), [[result, added]]];
  if (tile.PermuteOp.is(op)) return tile.PermuteOp.view(op).order.map(paired);
  if (!tile.ReshapeOp.is(op)) return [];
  return [paired(0, 0), paired(from.length - 1, to.length - 1)].filter(([[, a], [, b]]) => from[a] === to[b]);
}

/** Every axis that is tied to `seed`, unless some op lets elements along them meet. */
export function directionOf(grid: Operation, seed: Axis): Direction | undefined {
  const parallel = new Map<Operation, Axis[][]>();
  const groupsAt = new Map<Value, Axis[][]>();
  walk(tile.GridOp.view(grid).body, (op) => {
    const groups = parallelAxes(op, UseIndex.of(grid));
    parallel.set(op, groups);
    for (const group of groups)
      for (const [value] of group) groupsAt.set(value, [...(groupsAt.get(value) ?? []), group]);
  });
  const holds = (group: readonly Axis[], [value, axis]: Axis): boolean =>
    group.some(([other, at]) => other === value && at === axis);
  const direction = new Map<Value, number>();
  const reached = [seed];
  for (const [value, axis] of reached) {
    if (direction.get(value) === axis) continue;
    if (direction.has(value)) return undefined;
    direction.set(value, axis);
    reached.push(...(groupsAt.get(value) ?? []).filter((group) => holds(group, [value, axis])).flat());
  }
  const keepsApart = ([op, groups]: [Operation, Axis[][]]): boolean =>
    shapedOf(op).every((value) => {
      const axis = direction.get(value);
      return axis === undefined || groups.some((group) => holds(group, [value, axis]));
    });
  return [...parallel].every(keepsApart) ? direction : undefined;
}
