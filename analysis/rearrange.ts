/** How layouts pass through the ops that move elements about, and when that needs no exchange between threads. */

import {
  BitcastOp,
  BroadcastOp,
  ConcatOp,
  ConvertLayoutOp,
  GatherOp,
  PermuteOp,
  ReduceOp,
  ReshapeOp,
  SliceOp,
  UnpackOp,
} from "../dialects/tile/index.ts";
import { layoutOf } from "../dialects/tile/layout-attrs.ts";
import { CustomReduceOp, CustomScanOp } from "../dialects/tile/ops/combiners.ts";
import {
  AtomicLoadOp,
  AtomicOp,
  AtomicStoreOp,
  GatherNdOp,
  ScatterOp,
} from "../dialects/tile/ops/indexed.ts";
import { CompareExchangeOp } from "../dialects/tile/ops/sorting.ts";
import type { LeadingTensor } from "../interfaces/layout-needs.ts";
import { FollowsLeader, LayoutTransfer, type Transfer } from "../interfaces/layout-needs.ts";
import { bitWidth, type Operation } from "../ir/index.ts";
import { hasType, type Value } from "../ir/operation.ts";
import { TensorType } from "../ir/types.ts";
import { cheapestRoute, type Exchange, type Shuffles } from "../layout/exchange.ts";
import {
  joinElements,
  type RegisterLayout,
  removeAxis,
  resize,
  sameThreads,
  splitElements,
  threadPeriod,
} from "../layout/index.ts";
import { isPowerOfTwo } from "../numerics/integers.ts";

LayoutTransfer.attach(ReduceOp, ({ dim }) => ({ forward: (operand) => removeAxis(operand, dim) }));
LayoutTransfer.attach(BroadcastOp, ({ dim }) => ({ backward: (result) => removeAxis(result, dim) }));
LayoutTransfer.attach(GatherOp, () => ({ backward: (result) => removeAxis(result, 1) }));

LayoutTransfer.attach(PermuteOp, ({ order }) => ({
  forward: (operand) => operand.permute(order),
  backward: (result) => result.permute(order.map((_, axis) => order.indexOf(axis))),
}));

LayoutTransfer.attach(ReshapeOp, ({ source, result }) => ({
  forward: (operand) => operand.reshape(source.type.shape, result.type.shape),
  backward: (layout) => layout.reshape(result.type.shape, source.type.shape),
}));

/** Each operand element becomes `ratio` result elements along the last axis. */
function rescaling(ratio: number): Transfer {
  const scale = (layout: RegisterLayout, by: number): RegisterLayout | undefined => {
    if (by === 1) return layout;
    return by > 1
      ? splitElements(layout, layout.rank - 1, by)
      : joinElements(layout, layout.rank - 1, 1 / by);
  };
  return { forward: (operand) => scale(operand, ratio), backward: (result) => scale(result, 1 / ratio) };
}

LayoutTransfer.attach(BitcastOp, ({ source, result }) =>
  rescaling(bitWidth(source.type.element) / bitWidth(result.type.element)),
);
LayoutTransfer.attach(UnpackOp, () => rescaling(2));

LayoutTransfer.attach(SliceOp, ({ source, offsets, result }) => {
  const resized =
    (shape: readonly number[]) =>
    (layout: RegisterLayout): RegisterLayout | undefined =>
      offsets.every((offset, axis) => typeof offset === "number" && offset % threadPeriod(layout, axis) === 0)
        ? resize(layout, shape)
        : undefined;
  return { forward: resized(result.type.shape), backward: resized(source.type.shape) };
});

LayoutTransfer.attach(ConcatOp, ({ sources: [{ type }], dim, result }) => {
  const resized =
    (shape: readonly number[]) =>
    (layout: RegisterLayout): RegisterLayout | undefined =>
      type.shape[dim] % threadPeriod(layout, dim) === 0 ? resize(layout, shape) : undefined;
  return { forward: resized(result.type.shape), backward: resized(type.shape) };
});

/** Whether an op takes any two layouts, and moves elements between threads by itself if it must. */
export function isExchange(op: Operation): boolean {
  return ConvertLayoutOp.is(op) || SliceOp.is(op) || ConcatOp.is(op) || ReshapeOp.is(op);
}

/**
 * Such an op as a change of layout, in which a concatenation's parts count as the registers of one tensor. It is "none"
 * if each result element is in the thread that needs it, and undefined if only addresses can express it.
 */
export function exchangeOf(
  op: Operation,
  operand: RegisterLayout = layoutOf(op.operands[0].type),
  to: RegisterLayout = layoutOf(op.results[0].type),
): Exchange | "none" | undefined {
  const natural = ConvertLayoutOp.is(op) ? operand : LayoutTransfer.of(op)?.forward?.(operand);
  if (natural && sameThreads(natural, to)) return "none";
  const [source, result] = [op.operands[0], op.results[0]];
  if (!hasType(source, TensorType) || !hasType(result, TensorType)) return undefined;
  const { shape, element } = result.type;
  const offsets = SliceOp.match(op)?.offsets ?? shape.map(() => 0);
  const concat = ConcatOp.match(op);
  let from = ReshapeOp.is(op) ? natural : operand;
  if (concat) {
    const { sources, dim } = concat;
    const areAlike = sources.every(({ type }) => type === source.type);
    const isFull = operand.extents[dim] === source.type.shape[dim];
    from = areAlike && isFull ? operand.repeat("register", dim, sources.length) : undefined;
  }
  return from && offsets.every((offset) => typeof offset === "number")
    ? { from, to, shape, offsets, elementBits: bitWidth(element) }
    : undefined;
}

export function staysInThreads(op: Operation): boolean {
  return exchangeOf(op) === "none";
}

/** For an op that does not stay in threads: its shuffles, unless it needs shared memory or is cheaper there. */
export function shufflesOf(op: Operation): { layout: RegisterLayout; shuffles: Shuffles } | undefined {
  const exchange = exchangeOf(op);
  if (!exchange || exchange === "none") return undefined;
  const { shuffles } = cheapestRoute(exchange);
  return shuffles && { layout: exchange.from, shuffles };
}

const liesInWarps = (dim: number) => (layout: RegisterLayout) =>
  layout.digitsAlong(dim).every(({ input }) => input !== "warp");

function leadBy(moved: Value): LeadingTensor | undefined {
  if (!hasType(moved, TensorType)) return undefined;
  return { leader: moved, axesLacking: ({ type }) => [...moved.type.shape.keys()].slice(type.shape.length) };
}

FollowsLeader.attach(GatherNdOp, ({ result }) => leadBy(result));
FollowsLeader.attach(AtomicLoadOp, ({ result }) => leadBy(result));
FollowsLeader.attach(ScatterOp, ({ value }) => leadBy(value));
FollowsLeader.attach(AtomicOp, ({ value }) => leadBy(value));
FollowsLeader.attach(AtomicStoreOp, ({ value }) => leadBy(value));
FollowsLeader.attach(CustomScanOp, ({ sources: [leader], dim }) => ({
  leader,
  wholeAxis: dim,
  accepts: liesInWarps(dim),
  axesLacking: () => [],
}));
FollowsLeader.attach(CustomReduceOp, ({ sources: [leader], dim }) => ({
  leader,
  wholeAxis: dim,
  accepts: liesInWarps(dim),
  axesLacking: ({ type }) => (type.shape.length < leader.type.shape.length ? [dim] : []),
}));
FollowsLeader.attach(CompareExchangeOp, ({ keys: [leader], dim }) => ({
  leader,
  wholeAxis: dim,
  // A position's bits must each lie in one digit.
  accepts: (layout) =>
    liesInWarps(dim)(layout) && layout.digitsAlong(dim).every(({ stride }) => isPowerOfTwo(stride)),
  axesLacking: () => [],
}));
