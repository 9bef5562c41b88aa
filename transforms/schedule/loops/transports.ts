/** Which engine can carry a copy between global and shared memory. */

import { memrefAlignment } from "../../../analysis/alignment.ts";
import { tmaBoxes, tmaLayoutObjection, tmaObjection } from "../../../analysis/instructions/tma-plan.ts";
import * as arith from "../../../dialects/arith/index.ts";
import { IfOp } from "../../../dialects/scf/branches.ts";
import { ForOp } from "../../../dialects/scf/index.ts";
import type { Index } from "../../../dialects/tile/index.ts";
import {
  AtomicAddOp,
  accessesOf,
  CopyOp,
  GemmOp,
  keptSizes,
  type RegionOperand,
  type RegionPair,
  type ResolvedRegion,
  resolveCopy,
  resolved,
} from "../../../dialects/tile/index.ts";
import type { Grid } from "../../../dialects/tile/scope.ts";
import { sharedLayoutChoices } from "../../../dialects/tile/shared-layout.ts";
import {
  bitWidth,
  effectsOf,
  emitRemark,
  type Location,
  LoopLike,
  MemRefType,
  type Operation,
  stridesOf,
  type TensorType,
  UseIndex,
  Value,
} from "../../../ir/index.ts";
import type { SharedLayout } from "../../../layout/index.ts";
import type { Context } from "./grid-pass.ts";
import { pointsPin } from "./pins.ts";

export type Transport = "tma" | "cp.async";

export interface Regions {
  readonly source: RegionOperand;
  readonly destination: RegionOperand;
  /** Of a gather. */
  readonly rows?: Value<TensorType>;
}

export const GATHER_OBJECTION = "it gathers rows";

/** The narrowest `cp.async`. */
const LEAST_ASYNC_BYTES = 4;
const FEW_BOXES = 4;
const SMALL_BOX_BYTES = 1024;

export function pairOf({ source, destination }: Regions): RegionPair {
  return resolved(resolveCopy(source, destination));
}

export function isLoad({ source, destination }: RegionPair): boolean {
  return source.space === "global" && destination.space === "shared";
}

/** Of a copy whose sizes are all literals. */
export function bytesOf({ destination }: RegionPair): number {
  return keptSizes(destination).reduce<number>(
    (bytes, size) => bytes * Number(size),
    bitWidth(destination.element) / 8,
  );
}

function ownObjection(pair: RegionPair, { func, facts }: Context): string | undefined {
  const { source, destination } = pair;
  const copy = isLoad(pair)
    ? ({ global: source, shared: destination, direction: "load" } as const)
    : ({ global: destination, shared: source, direction: "store" } as const);
  return tmaObjection(copy, { facts, alignment: memrefAlignment(func, copy.global.buffer) });
}

const sharedSide = (pair: RegionPair): ResolvedRegion => (isLoad(pair) ? pair.destination : pair.source);

const agreed = new WeakMap<Operation, Map<Value, readonly SharedLayout[]>>();

/** The layouts left to a buffer once its MMAs, and then each copy that TMA can still serve, have had their say. */
function agreedLayouts(buffer: Value, original: Value, context: Context): readonly SharedLayout[] {
  const known = agreed.get(context.func) ?? new Map<Value, readonly SharedLayout[]>();
  agreed.set(context.func, known);
  let layouts = known.get(buffer);
  if (layouts) return layouts;
  const narrow = (from: readonly SharedLayout[], accepts: (layout: SharedLayout) => boolean) =>
    from.some(accepts) ? from.filter(accepts) : from;
  const users = UseIndex.of(context.func).users(buffer);
  layouts = sharedLayoutChoices(buffer.type);
  for (const { a, b } of UseIndex.of(context.func)
    .users(original)
    .flatMap((op) => GemmOp.match(op) ?? [])) {
    // Matrices are read in slabs, and scales in plain order.
    const isMatrix = a.buffer === original || b.buffer === original;
    layouts = narrow(layouts, ({ slabBytes }) => slabBytes > 0 === isMatrix);
  }
  for (const pair of users.flatMap((op) => CopyOp.match(op) ?? []).map(pairOf)) {
    const crosses = [pair.source, pair.destination].some(({ space }) => space === "global");
    if (!crosses || ownObjection(pair, context)) continue;
    layouts = narrow(layouts, (layout) => !tmaLayoutObjection(sharedSide(pair), layout, context.facts));
  }
  known.set(buffer, layouts);
  return layouts;
}

/** `original` is the buffer that the shared side will replace, if that is a ring still to be made. */
export function objectionToTma(pair: RegionPair, context: Context, original?: Value): string | undefined {
  const own = ownObjection(pair, context);
  if (own) return own;
  const shared = sharedSide(pair);
  const objections = agreedLayouts(shared.buffer, original ?? shared.buffer, context).map((layout) =>
    tmaLayoutObjection(shared, layout, context.facts),
  );
  return objections.includes(undefined) ? undefined : objections[0];
}

/**
 * Whether a load that TMA can take is still better left to `cp.async`, where the warps that compute also issue it.
 * A box is at most 256 elements wide, so a long row takes many, and all warps wait for the thread that issues them.
 */
export function takesManySmallBoxes(pair: RegionPair): boolean {
  const { destination } = pair;
  const boxes = Math.min(
    ...sharedLayoutChoices(destination.buffer.type).map((layout) => tmaBoxes(destination, layout).length),
  );
  return boxes > FEW_BOXES && bytesOf(pair) <= boxes * SMALL_BOX_BYTES;
}

export function canCopyAsync(
  { source, destination }: RegionPair,
  { func, facts }: Pick<Context, "func" | "facts">,
): boolean {
  const { type } = source.buffer;
  const bytes = bitWidth(source.element) / 8;
  const hasAlignedRows = ({ shape, kept, offsets, sizes }: RegionPair["source"]): boolean => {
    const inner = shape.length - 1;
    const multiples = [facts.divisor(offsets[inner]), Number(sizes[inner])];
    return (
      (kept.at(-1) ?? inner) === inner &&
      multiples.every((elements) => (elements * bytes) % LEAST_ASYNC_BYTES === 0)
    );
  };
  return (
    source.element === destination.element &&
    [source, destination].flatMap(keptSizes).every((size) => typeof size === "number" && size > 0) &&
    MemRefType.is(type) &&
    stridesOf(type)?.strides.at(-1) === 1 &&
    memrefAlignment(func, source.buffer) % LEAST_ASYNC_BYTES === 0 &&
    (destination.shape[destination.shape.length - 1] * bytes) % LEAST_ASYNC_BYTES === 0 &&
    [source, destination].every(hasAlignedRows)
  );
}

export function remarkWithoutTma(location: Location, instead: "cp.async" | "threads", reason: string): void {
  emitRemark(location, `this copy uses ${instead}, not TMA: ${reason}`);
}

/** Whether they stand on the two sides of a branch that each point takes once. */
function areAlternatives(a: Operation, b: Operation, uses: UseIndex): boolean {
  const branch = IfOp.match(uses.ancestors(a).find((outer) => uses.ancestors(b).includes(outer)));
  if (!branch) return false;
  const isInThen = (op: Operation): boolean =>
    [op, ...uses.ancestors(op)].some((outer) => branch.thenBlock.operations.includes(outer));
  const repeats = uses.ancestors(branch.op).some((outer) => outer.hasTrait(LoopLike) && !pointsPin.of(outer));
  return !repeats && isInThen(a) !== isInThen(b);
}

export const REWRITTEN = "a later iteration might write the same elements";

/** Why a write may not be left under way until the block ends, if anything else could touch its elements. */
export function objectionToLateWrite(op: Operation, memref: Value, grid: Grid): string | undefined {
  const uses = UseIndex.of(grid.op);
  // Atomic additions may land in any order.
  const onlyAdds = (user: Operation): boolean =>
    (AtomicAddOp.match(user)?.source.buffer ?? memref) !== memref;
  if (uses.users(memref).every((user) => onlyAdds(user) || effectsOf(user)?.length === 0)) return undefined;
  const mayFollow = (other: Operation): boolean => other !== op && !areAlternatives(op, other, uses);
  if (uses.users(memref).some((other) => mayFollow(other) && effectsOf(other)?.length !== 0)) {
    return "another op of the grid uses its destination";
  }
  const written = accessesOf(op).find(({ region }) => region.buffer === memref)?.region;
  const repeats = uses
    .ancestors(op)
    .some(
      (outer) =>
        outer.hasTrait(LoopLike) && !pointsPin.of(outer) && !(written && movesOn(written, outer, uses)),
    );
  return repeats ? REWRITTEN : undefined;
}

/** Whether each iteration of a loop takes the region past all of its earlier places, along some axis. */
function movesOn({ offsets, sizes }: ResolvedRegion, op: Operation, uses: UseIndex): boolean {
  const loop = ForOp.match(op);
  const numberOf = (value: Value): number => Number(arith.uniformConstant(value, uses));
  if (!loop) return false;
  const [induction] = loop.body.arguments;
  const strideOf = (offset: Index): number => {
    if (offset === induction) return numberOf(loop.step);
    const quotient = offset instanceof Value ? arith.DivSIOp.match(uses.definingOp(offset)) : undefined;
    const divides =
      quotient?.lhs === induction && numberOf(loop.lowerBound) >= 0 && numberOf(quotient.rhs) > 0;
    return divides ? Math.floor(numberOf(loop.step) / numberOf(quotient.rhs)) : 0;
  };
  return offsets.some(
    (offset, axis) => typeof sizes[axis] === "number" && strideOf(offset) >= Math.max(1, sizes[axis]),
  );
}
