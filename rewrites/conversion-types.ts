/** What dialect conversions are written with. The driver is in conversion.ts. */
import type {
  Block,
  OpDefinition,
  Operation,
  OpView,
  PatternBuilder,
  RewriteResult,
  Type,
  Value,
} from "../ir/index.ts";

/** The type or types that stand for `type` afterwards. Undefined: it stays. */
export type TypeConversion = (type: Type) => Type | readonly Type[] | undefined;

/**
 * A pattern's root has operands of their original types. `definingOp` and `producer` see both the
 * original ops and the created ones; `users` answers for the input of the conversion.
 */
export interface ConversionRewriter extends PatternBuilder {
  convertType(type: Type): readonly Type[];
  /** The values that stand for `value`, of the given types or else of its converted ones. */
  converted(value: Value, types?: readonly Type[]): readonly Value[];
  convertedOne(value: Value, type?: Type): Value;
  /** One value of `type` that stands for `parts`: the inverse of `converted`. */
  cast(parts: readonly Value[], type: Type): Value;
  /** The block with arguments of converted types. */
  convertSignature(block: Block): Block;
}

export type ConversionResult =
  RewriteResult | { readonly kind: "parts"; readonly parts: readonly (readonly Value[])[] };

/** Removes the root, and lets each of its results be stood for by any number of values. */
export function replaceWithParts(parts: readonly (readonly Value[])[]): ConversionResult {
  return { kind: "parts", parts };
}

export interface ConversionPattern<V extends OpView = OpView> {
  readonly name: string;
  /** Without a root, the pattern is tried on every op that is not known to be legal. */
  readonly root?: OpDefinition<V>;
  readonly benefit?: number;
  rewrite(root: V, rewriter: ConversionRewriter): ConversionResult;
}

export function defineConversion<V extends OpView = OpView>(
  pattern: ConversionPattern<V>,
): ConversionPattern<V> {
  return pattern;
}

/** The form in which values pass through the ops that carry them, such as loops. */
export interface CarriedForm {
  readonly convertType: TypeConversion;
  split(value: Value, rewriter: ConversionRewriter): readonly Value[];
  join(parts: readonly Value[], type: Type, rewriter: ConversionRewriter): Value;
}

export interface Conversion {
  readonly patterns: readonly ConversionPattern[];
  /** Ops that must not remain. Default: those that a pattern names as its root. */
  illegal?(op: Operation): boolean;
  /** Ops on which no pattern is tried. */
  legal?(op: Operation): boolean;
  /** Ops that are left alone with all that they hold. */
  skip?(op: Operation): boolean;
  readonly convertType?: TypeConversion;
  /** Default: as their converted types. `false` leaves the types of carried values alone. */
  readonly carried?: CarriedForm | false;
}

export function inDialects(...names: readonly string[]): (op: Operation) => boolean {
  return (op) => names.includes(op.definition.dialect);
}
