import {
  AtomicAddOp,
  BroadcastOp,
  IotaOp,
  LoadOp,
  PermuteOp,
  ReduceOp,
  ReshapeOp,
  ScanOp,
  SliceOp,
  SplatOp,
  StoreOp,
} from "../../../dialects/tile/index.ts";
import { TmemLoadOp, TmemScaleOp, TmemStoreOp } from "../../../dialects/tmem/index.ts";
import { accessesOf } from "../../../interfaces/memory-accesses.ts";
import {
  CarriesValues,
  ConstantLike,
  Elementwise,
  type Operation,
  splatValueOf,
  TensorType,
  Terminator,
  type Value,
  walk,
} from "../../../ir/index.ts";
import { lanesOf } from "../loops/dependences.ts";

/** Which axis of each tensor of a role runs along the rows of its accumulators, if the rows never meet. */

type Axis = readonly [value: Value, axis: number];

const axesOf = (value: Value): Axis[] =>
  TensorType.is(value.type) ? value.type.shape.map((_, axis) => [value, axis]) : [];
const tensorsOf = (op: Operation): Value[] =>
  [...op.operands, ...op.results].filter(({ type }) => TensorType.is(type));
const alike = (values: readonly Value[]): Axis[][] =>
  values.length > 0 ? axesOf(values[0]).map(([, axis]) => values.map((value) => [value, axis])) : [];

/** The groups of axes that an op takes position by position. Along any other of its axes, elements meet. */
function parallelAxes(op: Operation): Axis[][] {
  const [[source], [result]] = [op.operands, op.results];
  const across = (long: Value, short: Value, dim: number): Axis[][] =>
    axesOf(short).map(([, axis]) => [
      [short, axis],
      [long, axis < dim ? axis : axis + 1],
    ]);
  const isSplat =
    SplatOp.is(op) || (op.hasTrait(ConstantLike) && splatValueOf(op.attributes.value) !== undefined);
  const moves = [LoadOp, StoreOp, AtomicAddOp, TmemLoadOp, TmemStoreOp, TmemScaleOp].some((definition) =>
    definition.is(op),
  );
  if (op.hasTrait(Elementwise) || isSplat || IotaOp.is(op) || moves) return alike(tensorsOf(op));
  if (CarriesValues.has(op.definition))
    return lanesOf(op).flatMap(({ defined, uses }) =>
      alike([...defined, ...uses.map((use) => use.op.operands[use.position])]),
    );
  if (op.hasTrait(Terminator)) return tensorsOf(op).flatMap((value) => alike([value]));
  if (ReduceOp.is(op)) return across(source, result, ReduceOp.view(op).dim);
  if (BroadcastOp.is(op))
    return [...across(result, source, BroadcastOp.view(op).dim), [[result, BroadcastOp.view(op).dim]]];
  if (PermuteOp.is(op))
    return PermuteOp.view(op).order.map((from, to) => [
      [source, from],
      [result, to],
    ]);
  const kept = ReshapeOp.match(op) ?? SliceOp.match(op) ?? ScanOp.match(op);
  const keepsFirst =
    kept && kept.source.type.shape[0] === kept.result.type.shape[0] && ScanOp.match(op)?.dim !== 0;
  return keepsFirst
    ? [
        [
          [source, 0],
          [result, 0],
        ],
      ]
    : [];
}

export function rowAxesOf(role: Operation): Map<Value, number> | undefined {
  const parallel = new Map<Operation, Axis[][]>();
  const groupsAt = new Map<Value, Axis[][]>();
  const reached: Axis[] = [];
  walk(role, (op) => {
    parallel.set(op, parallelAxes(op));
    for (const group of parallel.get(op) ?? [])
      for (const [value] of group) groupsAt.set(value, [...(groupsAt.get(value) ?? []), group]);
    if (accessesOf(op).some(({ region }) => region.space === "tmem"))
      reached.push(...tensorsOf(op).map((value): Axis => [value, 0]));
  });
  const holds = (group: readonly Axis[], [value, axis]: Axis): boolean =>
    group.some(([other, at]) => other === value && at === axis);
  const rowAxes = new Map<Value, number>();
  for (const [value, axis] of reached) {
    if (rowAxes.get(value) === axis) continue;
    if (rowAxes.has(value) || (TensorType.is(value.type) && value.type.encoding)) return undefined;
    rowAxes.set(value, axis);
    reached.push(...(groupsAt.get(value) ?? []).filter((group) => holds(group, [value, axis])).flat());
  }
  const keepsRowsApart = ([op, groups]: [Operation, Axis[][]]): boolean =>
    tensorsOf(op).every((value) => {
      const axis = rowAxes.get(value);
      return axis === undefined || groups.some((group) => holds(group, [value, axis]));
    });
  return [...parallel].every(keepsRowsApart) ? rowAxes : undefined;
}
