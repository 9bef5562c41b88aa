/** The vocabulary of `defineOp`, and the TypeScript types that follow from a definition. */
import type { OpParser, ValueNames } from "./assembly.ts";
import type { AttributeSpec } from "./attribute-specs.ts";
import type { Attribute, Type, TypeConstraint } from "./interned.ts";
import type { Block, BlockLabel, Operation, Region, Value } from "./operation.ts";

export interface OptionalSpec<T extends Type = Type> {
  readonly arity: "optional";
  readonly constraint: TypeConstraint<T>;
}

export interface VariadicSpec<T extends Type = Type> {
  readonly arity: "variadic";
  readonly constraint: TypeConstraint<T>;
}

/**
 * One named operand made of several values and an attribute, such as `%buffer[%i, 0]`.
 * The attribute is stored under the operand's name.
 */
export interface CompositeCodec<V> {
  readonly summary: string;
  encode(operand: V): { readonly values: readonly Value[]; readonly attribute?: Attribute };
  /** Undefined means that the parts do not fit together, as hand-written generic syntax may not. */
  decode(values: readonly Value[], attribute: Attribute | undefined): V | undefined;
  parse(parser: OpParser): V;
  print(operand: V, names: ValueNames): string;
  /** Says what is wrong with the operand, if anything. */
  verify?(operand: V): string | undefined;
  /** Whether the operand starts here. Default: at a `%value` or an integer. */
  at?(parser: OpParser): boolean;
}

export interface CompositeSpec<V = unknown, Omittable extends boolean = boolean> {
  readonly arity: "composite";
  readonly codec: CompositeCodec<V>;
  readonly omittable: Omittable;
}

export function defineOperand<V>(codec: CompositeCodec<V>): CompositeSpec<V, false> {
  return { arity: "composite", codec, omittable: false };
}

export function optional<T extends Type>(constraint: TypeConstraint<T>): OptionalSpec<T>;
export function optional<V>(composite: CompositeSpec<V>): CompositeSpec<V | undefined, true>;
export function optional(spec: TypeConstraint | CompositeSpec): OptionalSpec | CompositeSpec {
  return "arity" in spec ? { ...spec, omittable: true } : { arity: "optional", constraint: spec };
}

export function variadic<T extends Type>(constraint: TypeConstraint<T>): VariadicSpec<T> {
  return { arity: "variadic", constraint };
}

export type ResultSpec = TypeConstraint | OptionalSpec | VariadicSpec;
export type OperandSpec = ResultSpec | CompositeSpec;
/** `block`: exactly one block. `blocks`: any number of one-block regions; it comes last. */
export type RegionSpec = "block" | "optional-block" | "blocks" | "region";
/** `labels` comes last. */
export type SuccessorSpec = "label" | "labels";

export type Specs<S> = Readonly<Record<string, S>>;

type ViewOfField<S> =
  S extends AttributeSpec<infer T>
    ? T
    : S extends CompositeSpec<infer V>
      ? V
      : S extends OptionalSpec<infer T>
        ? Value<T> | undefined
        : S extends VariadicSpec<infer T>
          ? readonly Value<T>[]
          : S extends TypeConstraint<infer T>
            ? Value<T>
            : S extends "block"
              ? Block
              : S extends "optional-block"
                ? Block | undefined
                : S extends "blocks"
                  ? readonly Block[]
                  : S extends "region"
                    ? Region
                    : S extends "label"
                      ? BlockLabel
                      : readonly BlockLabel[];

/** Builders take any value; the verifier checks its type. */
type InputOfField<S> = S extends OptionalSpec
  ? Value | undefined
  : S extends VariadicSpec
    ? readonly Value[]
    : S extends TypeConstraint
      ? Value
      : S extends "region"
        ? Region | Block
        : ViewOfField<S>;

type ResultInput<S, T> = S extends OptionalSpec ? T | undefined : S extends VariadicSpec ? readonly T[] : T;

type Omittable =
  OptionalSpec | VariadicSpec | { readonly omittable: true } | "optional-block" | "blocks" | "labels";
type OmittableKeys<S> = { [K in keyof S]: S[K] extends Omittable ? K : never }[keyof S];
type WithOptional<T, K> = Omit<T, K & keyof T> & Partial<Pick<T, K & keyof T>>;
type Flatten<T> = { [K in keyof T]: T[K] } & {};

export type Decoded<S> = { readonly [K in keyof S]: ViewOfField<S[K]> };
export type View<S> = Flatten<Decoded<S> & { readonly op: Operation }>;
export type ResultTypes<R> = { readonly [K in keyof R]?: ResultInput<R[K], Type> };

/** A result is given as its type, or as a value whose type and name it should take. */
export type Fields<S, R, Inferred> = Flatten<
  WithOptional<{ readonly [K in keyof S]: InputOfField<S[K]> }, OmittableKeys<S>> &
    WithOptional<{ readonly [K in keyof R]: ResultInput<R[K], Type | Value> }, OmittableKeys<R> | Inferred>
>;
