import type { OpParser, OpPrinter } from "./assembly.ts";
import type { AttributeSpec } from "./attribute-specs.ts";
import type { Attributes } from "./attributes.ts";
import type { Effect } from "./effects.ts";
import type { Attribute, Type } from "./interned.ts";
import type { Location } from "./location.ts";
import { type FieldValues, type LayoutSpecs, OpLayout } from "./op-layout.ts";
import type {
  Decoded,
  Fields,
  OperandSpec,
  RegionSpec,
  ResultSpec,
  ResultTypes,
  Specs,
  SuccessorSpec,
  View,
} from "./op-specs.ts";
import { Block, type BlockLabel, blankList, NOTHING, Operation, Region, Value } from "./operation.ts";
import type { FoldContext, FoldResult, RewriteResult, Rewriter } from "./pattern.ts";
import { Terminator, type Trait } from "./traits.ts";
import { checkInputs, type VerifyContext } from "./verify-op.ts";

export interface OpView {
  readonly op: Operation;
}

/** The behaviour of an op, in terms of its view `V` and its builder's fields `F`. */
export interface OpHooks<V, F> {
  /** With the dialect: `tile.copy`. */
  readonly name: string;
  readonly summary: string;
  readonly description?: string;
  readonly traits?: readonly Trait[];
  /** Ends each of the op's blocks that has no terminator, and is not printed while it is bare. */
  readonly implicitTerminator?: OpDefinition;
  /** The dialect whose prefix ops may omit directly inside this op's regions. */
  readonly defaultDialect?: string;

  /** An assembly format. With neither this nor `parse` and `print`, the op has only generic syntax. */
  readonly format?: string;
  parse?(parser: OpParser): F;
  print?(view: V, printer: OpPrinter): void;
  /** A name for results that have none. */
  resultName?(view: V): string | undefined;

  /** Runs once operands, attributes and results meet their constraints, before nested ops are verified. */
  verify?(view: V, context: VerifyContext): void;
  /** Runs after nested ops are verified. */
  verifyRegions?(view: V, context: VerifyContext): void;
  /** Without this or a trait that speaks of effects, the op may do anything. */
  effects?(view: V): readonly Effect[];
  fold?(view: V, context: FoldContext): FoldResult;
  canonicalize?(view: V, rewriter: Rewriter): RewriteResult;
}

export interface BuildOptions {
  /** Discardable attributes. */
  readonly attributes?: Attributes;
  /** Makes each result, in place of a fresh value. */
  makeResult?(type: Type, position: number): Value;
}

interface ErasedSpec<V, F> extends OpHooks<V, F>, LayoutSpecs {
  inferResults?(inputs: object): object;
}

const BLANK_SPEC: Record<keyof ErasedSpec<OpView, object>, undefined> = {
  name: undefined,
  summary: undefined,
  description: undefined,
  operands: undefined,
  attributes: undefined,
  results: undefined,
  regions: undefined,
  successors: undefined,
  traits: undefined,
  implicitTerminator: undefined,
  defaultDialect: undefined,
  format: undefined,
  parse: undefined,
  print: undefined,
  resultName: undefined,
  inferResults: undefined,
  verify: undefined,
  verifyRegions: undefined,
  effects: undefined,
  fold: undefined,
  canonicalize: undefined,
};

export class OpDefinition<V extends OpView = OpView, F extends object = object> {
  readonly name: string;
  readonly dialect: string;
  readonly traits: ReadonlySet<Trait>;
  /** Always of one shape, unlike the record given, so that hot paths read it quickly. */
  readonly spec: ErasedSpec<V, F>;
  #layout: OpLayout | undefined;

  constructor(
    spec: ErasedSpec<V, F>,
    /** False for an op of an unknown dialect, about which nothing may be assumed. */
    readonly registered: boolean = true,
  ) {
    this.spec = { ...BLANK_SPEC, ...spec };
    this.name = spec.name;
    this.dialect = spec.name.split(".", 1)[0];
    this.traits = new Set(spec.traits?.flatMap((trait) => [trait, ...(trait.implies ?? [])]));
  }

  /** Worked out on first use: a run needs few of the ops that are defined. */
  get layout(): OpLayout {
    this.#layout ??= new OpLayout(this.spec);
    return this.#layout;
  }

  is(op: Operation | undefined): boolean {
    return op?.definition === this;
  }

  /** The op's fields by name, if it is of this kind. */
  match(op: Operation | undefined): V | undefined {
    return op?.definition === this ? this.view(op) : undefined;
  }

  /** The fields of an op that is known to be of this kind. */
  view(op: Operation): V {
    if (op.definition !== this) throw new TypeError(`expected '${this.name}', got '${op.name}'`);
    return (this.#layout ?? this.layout).decode(op) as V;
  }

  /** Makes an op that stands in no block yet. `Builder.create` is the usual way. */
  build(typedFields: F, location: Location, options?: BuildOptions): Operation {
    const { layout } = this;
    const fields = typedFields as FieldValues;
    const stored: Record<string, Attribute> = options?.attributes ? { ...options.attributes } : {};
    const operands = layout.operands.encode<Value>(this.name, fields, stored);
    for (let i = 0; i < layout.attributes.length; i++) {
      const { name, spec } = layout.attributes[i];
      const field = fields[name];
      const attribute = field === undefined ? undefined : spec.codec.encode(field);
      if (attribute) stored[name] = attribute;
    }
    const resultFields = this.#withInferredResults(fields, operands, stored, location);
    const given = layout.results.encode<Type>(this.name, resultFields, stored);
    const results = blankList<Value>(given.length);
    for (let i = 0; i < given.length; i++) {
      const model = given[i];
      const type = model instanceof Value ? model.type : model;
      results[i] =
        options?.makeResult?.(type, i) ?? new Value(type, model instanceof Value ? model.name : undefined);
    }
    const regions = layout.regions.length === 0 ? NOTHING : this.#regions(fields, location);
    const successors =
      layout.successors.length === 0
        ? NOTHING
        : layout.successors.flatMap(
            ({ name }) => (fields[name] ?? NOTHING) as BlockLabel | readonly BlockLabel[],
          );
    return new Operation(this, location, operands, results, layout.complete(stored), regions, successors);
  }

  /** A copy with some fields changed. Results keep their identity unless their type changes. */
  update(op: Operation, changes: Partial<F>): Operation {
    const fields: FieldValues = { ...this.layout.decode(op), ...changes };
    return this.build(fields as F, op.location, {
      attributes: discardableAttributes(op),
      makeResult: (type, i) =>
        op.results[i]?.type === type ? op.results[i] : new Value(type, op.results[i]?.name),
    });
  }

  #withInferredResults(
    fields: FieldValues,
    operands: readonly Value[],
    attributes: Attributes,
    location: Location,
  ): FieldValues {
    const { layout, spec } = this;
    const { slots } = layout.results;
    let stated = 0;
    while (stated < slots.length && fields[slots[stated].name] !== undefined) stated++;
    if (!spec.inferResults || stated === slots.length) return fields;
    let inferred: FieldValues;
    try {
      inferred = spec.inferResults(layout.decodeInputs(operands, attributes)) as FieldValues;
    } catch (error) {
      // Inference may rely on the declared constraints, so a broken one is the likely cause.
      checkInputs(new Operation(this, location, operands, NOTHING, attributes));
      throw error;
    }
    if (slots.length === 1) return inferred;
    return Object.fromEntries(slots.map(({ name }) => [name, fields[name] ?? inferred[name]]));
  }

  #regions(fields: FieldValues, location: Location): Region[] {
    const terminator = this.spec.implicitTerminator;
    const terminated = (block: Block): Block => {
      const last = block.operations.at(-1);
      if (!terminator || last?.hasTrait(Terminator)) return block;
      return block.withOperations([...block.operations, terminator.build({}, location)]);
    };
    return this.layout.regions.flatMap(({ name, spec }) => {
      const field = fields[name] as Region | Block | readonly Block[] | undefined;
      if (field === undefined) return spec === "blocks" ? [] : [new Region(NOTHING)];
      if (field instanceof Region) return [terminator ? new Region(field.blocks.map(terminated)) : field];
      return (field instanceof Block ? [field] : field).map((block) => new Region([terminated(block)]));
    });
  }
}

export type ViewOf<D> = D extends OpDefinition<infer V, infer _F> ? V : never;
export type FieldsOf<D> = D extends OpDefinition<infer _V, infer F> ? F : never;

type None = Record<never, never>;

/** Declares an op. Its builder, view, syntax, verifier and reference page all follow from the record. */
export function defineOp<
  O extends Specs<OperandSpec> = None,
  A extends Specs<AttributeSpec> = None,
  R extends Specs<ResultSpec> = None,
  G extends Specs<RegionSpec> = None,
  S extends Specs<SuccessorSpec> = None,
  Inferred extends keyof R = never,
>(
  spec: {
    readonly operands?: O;
    readonly attributes?: A;
    readonly results?: R;
    readonly regions?: G;
    readonly successors?: S;
    /** Lets builders and syntax omit result types. The verifier holds given types to it, encodings aside. */
    inferResults?(inputs: NoInfer<Decoded<O & A>>): Record<Inferred, unknown> & NoInfer<ResultTypes<R>>;
  } & OpHooks<NoInfer<View<O & A & R & G & S>>, NoInfer<Fields<O & A & G & S, R, keyof R>>>,
): OpDefinition<View<O & A & R & G & S>, Fields<O & A & G & S, R, Inferred>>;
export function defineOp(spec: ErasedSpec<OpView, object>): OpDefinition {
  return new OpDefinition(spec);
}

/** Where an unregistered op keeps its `<{...}>`. */
export const UNREGISTERED_PROPERTIES = "<properties>";

const unregisteredOps = new Map<string, OpDefinition>();

export function unregisteredOp(name: string): OpDefinition {
  let definition = unregisteredOps.get(name);
  if (!definition) {
    definition = new OpDefinition({ name, summary: "An op of an unregistered dialect." }, false);
    unregisteredOps.set(name, definition);
  }
  return definition;
}

/** The attributes that the op's definition does not declare, such as `tile.stages` on a loop. */
export function discardableAttributes(op: Operation): Attributes {
  const { properties } = op.definition.layout;
  return Object.fromEntries(Object.entries(op.attributes).filter(([name]) => !properties.has(name)));
}
