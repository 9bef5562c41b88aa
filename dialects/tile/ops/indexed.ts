/** Gathers, scatters and atomics. ../indexed.ts says what their operands mean. */

import { NeedsFeatures } from "../../../interfaces/features.ts";
import type { Access } from "../../../interfaces/memory-accesses.ts";
import { MemoryAccesses } from "../../../interfaces/memory-accesses.ts";
import { OrdersMemory } from "../../../interfaces/ordering.ts";
import type { RegionOperand } from "../../../interfaces/regions.ts";
import { resolved, whole } from "../../../interfaces/regions.ts";
import {
  anyOf,
  attr,
  bitWidth,
  defineInterface,
  defineOp,
  discardableAttributes,
  type Effect,
  elementTypeOf,
  erase,
  FloatType,
  noMatch,
  type OpDefinition,
  type Operation,
  type OpView,
  optional,
  type RewriteResult,
  replaceWith,
  ScalarType,
  TensorType,
  type Type,
  type Value,
  type VerifyContext,
  withoutEncoding,
} from "../../../ir/index.ts";
import { type IndexedAccess, IndexedRegion, indexTensor, reachOf, resolveIndexed } from "../indexed.ts";
import { TileType } from "../types.ts";
import { AtomicAddOp, checked, effectOn, GatherOp, LoadOp, requireElement, StoreOp } from "./memory.ts";
import { Collective } from "./structure.ts";

/** Where an op of this file reads or writes. */
export const Indexes = defineInterface<IndexedAccess>("Indexes");

const ScalarOrTile = anyOf(TileType, ScalarType);
const mask = optional(ScalarOrTile);
const MASK = "(`mask` `(` $mask^ `)`)?";

function checkAccess(
  { op, mask }: { op: Operation; mask: Value | undefined },
  operand: RegionOperand,
  moved: Type,
  context: VerifyContext,
): void {
  requireElement(checked(resolveIndexed(operand, moved, mask), context).slice, elementTypeOf(moved), context);
  if (TensorType.is(moved)) Collective.verify?.(op, context);
}

function declareAccess<V extends OpView & { readonly mask: Value | undefined }, F extends object>(
  definition: OpDefinition<V, F>,
  kind: Access["kind"],
  fields: (view: V) => readonly [RegionOperand, Value],
  combiner?: (view: V) => Access["combiner"],
): void {
  const resolve = (view: V): IndexedAccess => {
    const [operand, moved] = fields(view);
    return resolved(resolveIndexed(operand, moved.type, view.mask));
  };
  Indexes.attach(definition, resolve);
  MemoryAccesses.attach(definition, (view) => [
    { kind, region: reachOf(resolve(view)), combiner: combiner?.(view) },
  ]);
}

/** Whether the operand is a corner like any other op's. */
function isPlain({ offsets }: RegionOperand, mask: Value | undefined): boolean {
  return !mask && !offsets.some(indexTensor);
}

export const GatherNdOp = defineOp({
  name: "tile.gather_nd",
  summary: "Loads the elements, rows or larger slices that tensors of indices choose.",
  description: "An element is zero where its index lies outside the buffer, and where `mask` is false.",
  operands: { source: IndexedRegion, mask },
  results: { result: TileType },
  effects: ({ source }) => effectOn("read", "source", source),
  format: `$source ${MASK} attr-dict \`:\` type($result)`,
  verify: (view, context) => checkAccess(view, view.source, view.result.type, context),
  // The scheduler can make the simpler ops asynchronous.
  canonicalize({ source, mask, result }, rewriter): RewriteResult {
    if (isPlain(source, mask)) return replaceWith(rewriter.create(LoadOp, { source, result }).result);
    const rows = indexTensor(source.offsets.at(-2) ?? 0);
    const corner = { ...source, offsets: rows ? source.offsets.with(-2, 0) : source.offsets };
    if (rows?.type.shape.length !== 1 || result.type.shape.length !== 2 || !isPlain(corner, mask))
      return noMatch("it is no gather of whole rows");
    return replaceWith(rewriter.create(GatherOp, { source: corner, rows, result }).result);
  },
});
declareAccess(GatherNdOp, "read", ({ source, result }) => [source, result]);

export const ScatterOp = defineOp({
  name: "tile.scatter",
  summary: "Stores to the elements, rows or larger slices that tensors of indices choose.",
  description:
    "Nothing is written where an index lies outside the buffer, or where `mask` is false. An element that " +
    "equal indices name several times gets one of the values; which one may differ from element to element.",
  operands: { value: TileType, destination: IndexedRegion, mask },
  effects: ({ destination }) => effectOn("write", "destination", destination),
  format: `$value \`to\` $destination ${MASK} attr-dict`,
  verify: (view, context) => checkAccess(view, view.destination, view.value.type, context),
  canonicalize({ value, destination, mask }, rewriter): RewriteResult {
    if (!isPlain(destination, mask)) return noMatch("it has indices or a mask");
    rewriter.create(StoreOp, { value, destination });
    return erase();
  },
});
declareAccess(ScatterOp, "write", ({ destination, value }) => [destination, value]);

export const atomicKinds = [
  "add",
  "min",
  "max",
  "umin",
  "umax",
  "and",
  "or",
  "xor",
  "exchange",
  "cas",
] as const;
export type AtomicKind = (typeof atomicKinds)[number];
export type MemoryOrder = "relaxed" | "acquire" | "release" | "acq_rel";
export type MemoryScope = "cta" | "cluster" | "gpu" | "sys";

const FLOAT_KINDS: readonly AtomicKind[] = ["add", "min", "max", "exchange", "cas"];

const scope = attr.enum(["cta", "cluster", "gpu", "sys"]).default("gpu");
const ORDERED = `${MASK} (\`order\` \`(\` $order^ \`)\`)? (\`scope\` \`(\` $scope^ \`)\`)?`;
const ORDERS =
  "With `acquire` or `release`, the op orders the accesses of its whole role; inside `tile.per_thread`, those " +
  "of its thread. `scope` says which threads the op is atomic and ordered with.";
const OWNERS =
  "`owners` is the compiler's: of the threads that hold an element, only the first takes part, and the barriers for the order are in place.";

/** An ordered access concerns every buffer, so nothing moves across it. */
function atomicEffects(operand: string, region: RegionOperand, order: MemoryOrder): Effect[] {
  const others: Effect[] = order === "relaxed" ? [] : [{ kind: "read" }, { kind: "write" }];
  return [...effectOn("read", operand, region), ...effectOn("write", operand, region), ...others];
}

export const AtomicOp = defineOp({
  name: "tile.atomic",
  summary: "Updates each element atomically, and may give its old value.",
  description:
    "`cas` writes `value` where it finds the bits of `compare`. For floats, `min` and `max` skip NaN. Outside the " +
    `buffer, and where \`mask\` is false, nothing is written and the old value is zero. ${ORDERS} ${OWNERS}`,
  operands: { value: ScalarOrTile, destination: IndexedRegion, compare: optional(ScalarOrTile), mask },
  attributes: {
    kind: attr.enum(atomicKinds),
    order: attr.enum(["relaxed", "acquire", "release", "acq_rel"]).default("relaxed"),
    scope,
    owners: attr.flag,
  },
  results: { old: optional(ScalarOrTile) },
  effects: ({ destination, order }) => atomicEffects("destination", destination, order),
  format:
    `$kind $value \`to\` $destination (\`compare\` \`(\` $compare^ \`)\`)? ${ORDERED} ($owners^)? ` +
    "attr-dict (`:` type($old)^)?",
  verify(view, context) {
    const { kind, value, destination, compare, old } = view;
    const type = withoutEncoding(value.type);
    const element = elementTypeOf(type);
    checkAccess(view, destination, value.type, context);
    if (bitWidth(element) < 16)
      context.error(`cannot update ${element}: the hardware has no atomic access to a single byte`);
    if (FloatType.is(element) && !FLOAT_KINDS.includes(kind))
      context.error(`cannot ${kind} ${element}; floats take ${FLOAT_KINDS.join(", ")}`);
    if ((kind === "cas") !== (compare !== undefined))
      context.error(
        compare ? `takes compare(...) only with cas, but is ${kind}` : "needs compare(...) for cas",
      );
    const unlike = [compare, old].find((other) => other && withoutEncoding(other.type) !== type);
    if (unlike)
      context.error(
        `writes ${type}, but its ${unlike === old ? "result" : "compare"} is ${withoutEncoding(unlike.type)}`,
      );
  },
  // Without a result, the thread need not wait for memory.
  canonicalize(view, rewriter): RewriteResult {
    const { op, kind, value, destination, mask, order, scope, old } = view;
    if (old && rewriter.useCount(old) === 0) {
      const attributes = discardableAttributes(op);
      rewriter.insert(op.definition.build({ ...view, old: undefined }, op.location, { attributes }));
      return erase();
    }
    if (old || kind !== "add" || order !== "relaxed" || scope === "sys" || !isPlain(destination, mask))
      return noMatch("it is no plain addition");
    rewriter.create(AtomicAddOp, { source: whole(value), destination });
    return erase();
  },
});
declareAccess(
  AtomicOp,
  "atomic",
  ({ destination, value }) => [destination, value],
  ({ kind, old }) => !old && kind !== "exchange" && kind !== "cas" && kind,
);

export const AtomicLoadOp = defineOp({
  name: "tile.atomic_load",
  summary: "Reads elements that other blocks may be writing atomically.",
  description: `${ORDERS} ${OWNERS}`,
  operands: { source: IndexedRegion, mask },
  attributes: { order: attr.enum(["relaxed", "acquire"]).default("relaxed"), scope, owners: attr.flag },
  results: { result: ScalarOrTile },
  // It counts as a write, so that two are never merged and a loop polls anew each time.
  effects: ({ source, order }) => atomicEffects("source", source, order),
  format: `$source ${ORDERED} ($owners^)? attr-dict \`:\` type($result)`,
  verify: (view, context) => checkAccess(view, view.source, view.result.type, context),
});
declareAccess(AtomicLoadOp, "read", ({ source, result }) => [source, result]);

export const AtomicStoreOp = defineOp({
  name: "tile.atomic_store",
  summary: "Writes elements that other blocks may be reading or writing atomically.",
  description: `${ORDERS} ${OWNERS}`,
  operands: { value: ScalarOrTile, destination: IndexedRegion, mask },
  attributes: { order: attr.enum(["relaxed", "release"]).default("relaxed"), scope, owners: attr.flag },
  effects: ({ destination, order }) => atomicEffects("destination", destination, order),
  format: `$value \`to\` $destination ${ORDERED} ($owners^)? attr-dict`,
  verify: (view, context) => checkAccess(view, view.destination, view.value.type, context),
});
declareAccess(AtomicStoreOp, "write", ({ destination, value }) => [destination, value]);

function orderingOf({ order }: { order: MemoryOrder }): { acquires: boolean; releases: boolean } {
  return {
    acquires: order === "acquire" || order === "acq_rel",
    releases: order === "release" || order === "acq_rel",
  };
}
OrdersMemory.attach(AtomicOp, orderingOf);
OrdersMemory.attach(AtomicLoadOp, orderingOf);
OrdersMemory.attach(AtomicStoreOp, orderingOf);

const needsClusters = ({ scope }: { scope: MemoryScope }): ["clusters" | false] => [
  scope === "cluster" && "clusters",
];
NeedsFeatures.attach(AtomicOp, needsClusters);
NeedsFeatures.attach(AtomicLoadOp, needsClusters);
NeedsFeatures.attach(AtomicStoreOp, needsClusters);

export const indexedOps = [GatherNdOp, ScatterOp, AtomicOp, AtomicLoadOp, AtomicStoreOp];
