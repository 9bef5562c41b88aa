/** What folders and patterns see and return. The drivers that apply them are in rewrites/. */
import type { Builder } from "./builder.ts";
import type { Attribute } from "./interned.ts";
import type { OpDefinition, OpView } from "./op-definition.ts";
import { type Block, type Operation, Value } from "./operation.ts";
import { ConstantLike } from "./traits.ts";

export interface ProducerLookup {
  /** The op that defines a value; undefined for a block argument. */
  definingOp(value: Value): Operation | undefined;
  /** The view of that op, if it is of the given kind. */
  producer<V extends OpView, F extends object>(value: Value, definition: OpDefinition<V, F>): V | undefined;
  /** What a value is known to be, if a ConstantLike op defines it. */
  constant(value: Value): Attribute | undefined;
}

export function constantOf(op: Operation | undefined): Attribute | undefined {
  return op?.hasTrait(ConstantLike) ? op.attributes.value : undefined;
}

export type FoldContext = ProducerLookup;

/** For each result, a value that already exists or a constant. Undefined: the op does not fold. */
export type FoldResult = Attribute | Value | readonly (Attribute | Value)[] | undefined;

/** Ops that a pattern creates go before its root. They and its other edits are dropped if it returns `noMatch`. */
export interface PatternBuilder extends Builder, ProducerLookup {
  /** The ops that use a value, once for each use. */
  users(value: Value): readonly Operation[];
  /** The ops around the root, innermost first. */
  readonly ancestors: readonly Operation[];
  /** The innermost op of one kind around the root. */
  enclosing<V extends OpView, F extends object>(definition: OpDefinition<V, F>): V | undefined;
  /** Like `inline`, for a block of the root that is going away: its ops move here and keep their values. */
  moveBlock(block: Block, args: readonly Value[]): Value[];
  /** Makes every use of `from`, in ops old and new, a use of `to`. */
  replaceUses(from: Value, to: Value): void;
}

/** The ops that these methods take are the root, or come from `definingOp`, `producer`, `users` or `nextOp`. */
export interface Rewriter extends PatternBuilder {
  useCount(value: Value): number;
  /** The op whose block holds an op, or defines a value. */
  parentOf(item: Operation | Value): Operation | undefined;
  nextOp(op: Operation): Operation | undefined;
  previousOp(op: Operation): Operation | undefined;
  /** Removes another op than the root. The values must be visible to all users of its results. */
  replaceOp(op: Operation, values: readonly Value[]): void;
  eraseOp(op: Operation): void;
  /** Puts a changed copy, with the same results, in the place of another op than the root. */
  updateOp(op: Operation, changed: Operation): void;
}

type NamedValues = Readonly<Record<string, Value | readonly Value[] | undefined>>;

export type RewriteResult =
  | { readonly kind: "no-match"; readonly reason: string }
  | { readonly kind: "replace"; readonly values: readonly Value[] | NamedValues }
  | { readonly kind: "update"; readonly op: Operation };

export function noMatch(reason: string): RewriteResult {
  return { kind: "no-match", reason };
}

/** Removes the root. Its results become these values, given in order or by name. */
export function replaceWith(values: Value | readonly Value[] | NamedValues): RewriteResult {
  return { kind: "replace", values: values instanceof Value ? [values] : values };
}

/** Removes a root whose results are unused. */
export function erase(): RewriteResult {
  return { kind: "replace", values: [] };
}

/** Puts `op` in the root's place: a changed copy of it, with the same result values. */
export function updateTo(op: Operation): RewriteResult {
  return { kind: "update", op };
}

/** The values of a `replace`, in the order of the root's results. */
export function replacementValues(root: Operation, values: readonly Value[] | NamedValues): readonly Value[] {
  if (Array.isArray(values)) return values;
  return root.definition.layout.results.encode<Value>(root.name, values as NamedValues, {});
}

export interface Pattern<V extends OpView = OpView, R extends PatternBuilder = Rewriter> {
  readonly name: string;
  /** Without a root, the pattern is tried on every op. */
  readonly root?: OpDefinition<V>;
  /** Patterns with a higher benefit are tried first. Default: 1. */
  readonly benefit?: number;
  rewrite(root: V, rewriter: R): RewriteResult;
}

export function definePattern<V extends OpView = OpView>(pattern: Pattern<V>): Pattern<V> {
  return pattern;
}
