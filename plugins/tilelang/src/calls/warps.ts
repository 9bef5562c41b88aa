/** What threads ask about themselves and of each other. Threads are lanes, so these rearrange or reduce a tensor. */
import { elementCount, i1, i32, StringAttr, type Value } from "tile-opt";
import { tile } from "tile-opt/dialects";
import type { Context } from "../context.ts";
import { digitForm, digitOfCall, WARP } from "../control/threads.ts";
import { AttrOp } from "../dialect.ts";
import { write } from "../memory/access.ts";
import { pointee } from "../memory/regions.ts";
import type { Call } from "../tree.ts";
import { Affine, Axis, covers, unionOf } from "../values/affine.ts";
import {
  all,
  bits,
  compare,
  compareIndices,
  constantOf,
  datumOf,
  formOf,
  indexDatum,
  select,
  TRUE,
} from "../values/arithmetic.ts";
import { cast, reinterpret } from "../values/casts.ts";
import type { Datum } from "../values/emitter.ts";
import { bitwise, floorMod, integerDatum } from "../values/integers.ts";
import { type Combiner, identityOf, reduce } from "../values/reductions.ts";
import { renumbered } from "../values/renumbered.ts";
import { bitsInMemory, unsigned } from "../values/types.ts";
import type { CallRule, CallRules } from "./rule.ts";

function threadAxes(c: Context, name: string): readonly Axis[] {
  if (c.position.parallel)
    c.refuse(`T.${name} cannot stand inside a T.Parallel, whose iterations belong to no fixed thread`);
  return c.position.team.axes;
}

/** Applies a function to data whose threads are numbered by warp and lane. */
function inWarps(
  c: Context,
  name: string,
  data: readonly Datum[],
  apply: (data: Datum[], lane: Axis) => Datum,
): Datum {
  const [threads, { count }] = [threadAxes(c, name), c.position.team];
  if (count > WARP && count % WARP !== 0)
    c.refuse(`T.${name} needs whole warps, but there are ${count} threads`);
  const [warp, lane] = [new Axis(Math.ceil(count / WARP)), new Axis(Math.min(count, WARP))];
  const axes = [warp, lane].filter(({ extent }) => extent > 1);
  return renumbered(
    c,
    apply(
      data.map((datum) => renumbered(c, datum, threads, axes)),
      lane,
    ),
    axes,
    threads,
  );
}

export const laneNumber = (c: Context): Affine => floorMod(c, c.threadNumber, Affine.of(WARP), i32);

type Source = (c: Context, lane: Affine, operand: Affine, width: number) => Datum;

const groupStart = (c: Context, lane: Affine, width: number): Affine =>
  lane.minus(floorMod(c, lane, Affine.of(width), i32));

/** A lane whose source lies past its group keeps its own value. */
function orOwn(c: Context, lane: Affine, source: Affine, isValid: Datum): Datum {
  return select(c, isValid, integerDatum(source, i32), integerDatum(lane, i32));
}

const SOURCES: Readonly<Record<"index" | "xor" | "down" | "up", Source>> = {
  index: (c, lane, source, width) =>
    integerDatum(groupStart(c, lane, width).plus(floorMod(c, source, Affine.of(width), i32)), i32),
  xor(c, lane, flips, width) {
    const source = bitwise(c, "xor", lane, flips, i32);
    return orOwn(c, lane, source, compareIndices(c, "lt", source, groupStart(c, lane, width).plus(width)));
  },
  down: (c, lane, by, width) =>
    orOwn(
      c,
      lane,
      lane.plus(by),
      compareIndices(c, "lt", lane.plus(by), groupStart(c, lane, width).plus(width)),
    ),
  up: (c, lane, by, width) =>
    orOwn(c, lane, lane.minus(by), compareIndices(c, "ge", lane.minus(by), groupStart(c, lane, width))),
};

/** Gives each thread the value of the lane of its warp that it names. */
export function fromLane(c: Context, name: string, value: Datum, from: Datum): Datum {
  return inWarps(c, name, [value, from], ([datum, indices], lane) => {
    if (!datum.axes.includes(lane)) return datum;
    const axes = unionOf(datum.axes, indices.axes);
    const taken = c.emit(tile.TakeOp, {
      source: c.held(datum, axes),
      indices: c.held(indices, axes),
      dim: axes.indexOf(lane),
    });
    return datumOf(taken, axes, datum.type, datum.form?.range);
  });
}

function shuffle(source: Source): CallRule {
  return (c, { name, args }) => {
    const [value, operand] = [c.evaluate(args[1]), cast(c, c.evaluate(args[2]), i32)];
    return fromLane(
      c,
      name,
      value,
      source(c, laneNumber(c), formOf(c, operand), c.number(args[3], "the width")),
    );
  };
}

/** Whether a lane takes part: it runs the call, and its bit is in the call's mask. */
function takesPart(c: Context, mask: Value | undefined): Datum {
  const word = unsigned(32);
  const named = mask && cast(c, c.evaluate(mask), word);
  if (!named || named.form?.equals(2 ** 32 - 1)) return all(c, c.mask);
  const bit = bits(
    c,
    "and",
    bits(c, "shr", named, cast(c, indexDatum(laneNumber(c)), word)),
    constantOf(1, word),
  );
  return all(c, [cast(c, bit, i1), ...c.mask]);
}

function acrossWarp(c: Context, name: string, kind: Combiner, datum: Datum, mask?: Value): Datum {
  const terms = select(c, takesPart(c, mask), datum, identityOf(c, kind, datum.type));
  return inWarps(c, name, [terms], ([lanes], lane) => reduce(c, kind, lanes, lane.extent > 1 ? [lane] : []));
}

const truth = (c: Context, value: Value): Datum => cast(c, c.evaluate(value), i1);
const vote =
  (kind: Combiner): CallRule =>
  (c, { name, args, result }) =>
    cast(c, acrossWarp(c, name, kind, truth(c, args[1]), args[0]), result.type);
const warpReduce =
  (kind: Combiner): CallRule =>
  (c, { name, args }) =>
    acrossWarp(c, name, kind, c.evaluate(args[0]));

function ballot(c: Context, { name, result }: Call, predicate: Datum, mask?: Value): Datum {
  const word = unsigned(32);
  const bit = bits(c, "shl", cast(c, predicate, word), cast(c, indexDatum(laneNumber(c)), word));
  return cast(c, acrossWarp(c, name, "add", bit, mask), result.type);
}

const matchAny: CallRule = (c, { name, args, result }) =>
  inWarps(c, name, [c.evaluate(args[1]), takesPart(c, args[0])], ([own, isActive], lane) => {
    const other = new Axis(lane.extent);
    const [theirs, counts] = [own, isActive].map((datum) => renumbered(c, datum, [lane], [other]));
    const matches = cast(c, all(c, [compare(c, "eq", own, theirs), counts]), result.type);
    return reduce(c, "add", bits(c, "shl", matches, cast(c, indexDatum(Affine.of(other)), result.type)), [
      other,
    ]);
  });

const matchAll: CallRule = (c, { name, args, result }) => {
  const own = c.evaluate(args[1]);
  const asBits = reinterpret(c, own, unsigned(bitsInMemory(own.type)));
  const [least, most] = (["min", "max"] as const).map((kind) => acrossWarp(c, name, kind, asBits, args[0]));
  return select(
    c,
    compare(c, "eq", least, most),
    cast(c, c.evaluate(args[0]), result.type),
    constantOf(0, result.type),
  );
};

function acrossBlock(kind: Combiner): CallRule {
  return (c, { name, args, result }) => {
    if (c.position.threads.length < elementCount(c.kernel.threads))
      c.refuse(`T.${name} needs all the threads of the block`);
    const terms = cast(c, truth(c, args[0]), result.type);
    return reduce(c, kind, terms, threadAxes(c, name));
  };
}

/** Its arguments are a count n, n values, a condition, n destinations, and the thread indices to reduce over. */
function allReduce(c: Context, { name, args, result }: Call): void {
  const scope = c.tree.uses
    .ancestors(result)
    .map((op) => AttrOp.match(op))
    .find((attr) => attr?.key === "reduce_scope")?.op.attributes.value;
  const kind = (["add", "mul", "max", "min"] as const).find(
    (known) => StringAttr.is(scope) && scope.value === known,
  );
  if (!kind || c.number(args[0], "the count") !== 1)
    c.refuse(`T.${name} has a counterpart only for one value, under +, *, max or min`);
  const over = args
    .slice(4)
    .map((thread) => c.form(thread))
    .filter(({ constant }) => constant === undefined);
  const axes = over.flatMap((form) => form.axes);
  if (!covers(threadAxes(c, name), axes) || !over.every((form) => form.equals(Affine.position(form.axes))))
    c.refuse(`T.${name} can reduce only over whole thread indices`);
  const value = c.evaluate(args[1]);
  write(
    c,
    pointee(c, args[3]),
    reduce(
      c,
      kind,
      select(c, all(c, [truth(c, args[2]), ...c.mask]), value, identityOf(c, kind, value.type)),
      axes,
    ),
  );
}

const threadIndex: CallRule = (c, { name, args, result }) => {
  const digit = digitOfCall(
    c.kernel,
    name,
    args.map((arg) => c.number(arg, "the size")),
  );
  return digit && integerDatum(digitForm(c, digit), result.type);
};

export const warpRules: CallRules = {
  launch_thread_idx: threadIndex,
  get_lane_idx: threadIndex,
  get_warp_idx: threadIndex,
  get_warp_idx_sync: threadIndex,
  get_warp_group_idx: threadIndex,
  tl_shuffle_elect(c, { args }) {
    const extent = c.number(args[0], "the number of threads");
    return compareIndices(
      c,
      "eq",
      extent === 0 ? c.threadNumber : floorMod(c, c.threadNumber, Affine.of(extent), i32),
      0,
    );
  },
  shfl_sync: shuffle(SOURCES.index),
  shfl_xor_sync: shuffle(SOURCES.xor),
  shfl_down_sync: shuffle(SOURCES.down),
  shfl_up_sync: shuffle(SOURCES.up),
  tvm_warp_shuffle: shuffle(SOURCES.index),
  tvm_warp_shuffle_down: shuffle(SOURCES.down),
  tvm_warp_shuffle_up: shuffle(SOURCES.up),
  any_sync: vote("or"),
  all_sync: vote("and"),
  ballot_sync: (c, call) => ballot(c, call, truth(c, call.args[1]), call.args[0]),
  ballot: (c, call) => ballot(c, call, truth(c, call.args[0])),
  activemask: (c, call) => ballot(c, call, TRUE),
  tvm_warp_activemask: (c, call) => ballot(c, call, TRUE),
  match_any_sync: matchAny,
  match_all_sync: matchAll,
  warp_reduce_sum: warpReduce("add"),
  warp_reduce_max: warpReduce("max"),
  warp_reduce_min: warpReduce("min"),
  warp_reduce_bitand: warpReduce("and"),
  warp_reduce_bitor: warpReduce("or"),
  syncthreads_count: acrossBlock("add"),
  syncthreads_and: acrossBlock("min"),
  syncthreads_or: acrossBlock("max"),
  tvm_thread_allreduce: allReduce,
  // Lanes run in step.
  sync_warp: () => undefined,
};
