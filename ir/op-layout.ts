/** Maps between an op's flat lists and the named fields of its definition. */

import type { AttributeSpec } from "./attribute-specs.ts";
import { type Attributes, DenseArrayAttr, denseArrayAttr } from "./attributes.ts";
import { type Decoders, generateDecoders } from "./decoders.ts";
import type { Attribute, TypeConstraint } from "./interned.ts";
import type { CompositeSpec, OperandSpec, RegionSpec, Specs, SuccessorSpec } from "./op-specs.ts";
import { blankList, isFreezing, NO_ATTRIBUTES, type Operation, sliceOf, type Value } from "./operation.ts";
import { i32 } from "./types.ts";

/** Untyped fields, as the framework handles them on behalf of any definition. */
export type FieldValues = Record<string, unknown>;

export type ValueSlot =
  | {
      readonly name: string;
      readonly arity: "single" | "optional" | "variadic";
      readonly constraint: TypeConstraint;
    }
  | ({ readonly name: string } & CompositeSpec);

export interface AttributeSlot {
  readonly name: string;
  readonly spec: AttributeSpec;
  /** The stored form of the default. */
  readonly preset: Attribute | undefined;
}

/** The operands or the results of a definition. */
export class ValueSlots {
  readonly slots: readonly ValueSlot[];
  readonly singles: number;
  /** The attribute that holds the slots' lengths, needed when more than one of them can vary. */
  readonly sizesName: string | undefined;

  constructor(specs: Specs<OperandSpec>, sizesName: string) {
    this.slots = Object.entries(specs).map(([name, spec]) =>
      "arity" in spec ? { name, ...spec } : { name, arity: "single", constraint: spec },
    );
    this.singles = this.slots.filter((slot) => slot.arity === "single").length;
    this.sizesName = this.slots.length - this.singles > 1 ? sizesName : undefined;
  }

  storedSizes(attributes: Attributes): readonly number[] | undefined {
    const sizes = this.sizesName === undefined ? undefined : attributes[this.sizesName];
    return DenseArrayAttr.is(sizes) ? sizes.numbers : undefined;
  }

  /** An op may gain optional operands at its end. Text from before then has no sizes for them. */
  withAllSizes(attributes: Attributes, count: number): Attributes {
    const { slots, singles, sizesName } = this;
    if (sizesName === undefined) return attributes;
    const leadingSingles = slots.slice(0, singles).map(({ arity }) => Number(arity === "single"));
    const given =
      this.storedSizes(attributes) ??
      (sizesName in attributes || count !== singles ? undefined : leadingSingles);
    const mayBeLeftOut = (slot: ValueSlot): boolean =>
      slot.arity === "composite" ? slot.omittable : slot.arity === "optional";
    if (!given || given.length >= slots.length || !slots.slice(given.length).every(mayBeLeftOut))
      return attributes;
    return {
      ...attributes,
      [sizesName]: denseArrayAttr(
        slots.map((_, i) => given[i] ?? 0),
        i32,
      ),
    };
  }

  /** Where each slot's values start, and where the last one's end. */
  bounds(count: number, attributes: Attributes): number[] {
    const { slots, singles } = this;
    const sizes = this.storedSizes(attributes);
    const bounds = new Array<number>(slots.length + 1);
    bounds[0] = 0;
    for (let i = 0; i < slots.length; i++)
      bounds[i + 1] = bounds[i] + (sizes?.[i] ?? (slots[i].arity === "single" ? 1 : count - singles));
    return bounds;
  }

  /** The values of each slot. */
  split(values: readonly Value[], attributes: Attributes): (readonly Value[])[] {
    const bounds = this.bounds(values.length, attributes);
    return this.slots.map((_, i) => between(values, bounds[i], bounds[i + 1]));
  }

  /** What a view holds for the slot at `position`. */
  field(position: number, values: readonly Value[], bounds: number[], attributes: Attributes): unknown {
    const slot = this.slots[position];
    const start = bounds[position];
    const end = bounds[position + 1];
    if (slot.arity === "variadic") return between(values, start, end);
    if (slot.arity !== "composite") return start < end ? values[start] : undefined;
    const group = between(values, start, end);
    return isAbsent(slot, group, attributes) ? undefined : slot.codec.decode(group, attributes[slot.name]);
  }

  decode(values: readonly Value[], attributes: Attributes, view: FieldValues): void {
    const { slots } = this;
    const bounds = this.singles === slots.length ? undefined : this.bounds(values.length, attributes);
    for (let i = 0; i < slots.length; i++)
      view[slots[i].name] = bounds ? this.field(i, values, bounds, attributes) : values[i];
  }

  /** Flattens the slots' fields, which are values, or for results may be types. */
  encode<Item>(opName: string, fields: FieldValues, attributes: Record<string, Attribute>): (Item | Value)[] {
    if (this.singles === this.slots.length) {
      const fixed = blankList<Item>(this.singles);
      for (let i = 0; i < fixed.length; i++)
        fixed[i] = (fields[this.slots[i].name] ?? missing(opName, this.slots[i])) as Item;
      return fixed;
    }
    const items: (Item | Value)[] = [];
    const sizes: number[] | undefined = this.sizesName === undefined ? undefined : [];
    for (const slot of this.slots) {
      const field = fields[slot.name];
      const start = items.length;
      if (field === undefined) {
        const required = slot.arity === "composite" ? !slot.omittable : slot.arity === "single";
        if (required) missing(opName, slot);
      } else if (slot.arity === "composite") {
        const { values, attribute } = slot.codec.encode(field);
        items.push(...values);
        if (attribute) attributes[slot.name] = attribute;
      } else if (slot.arity === "variadic") {
        for (const item of field as readonly Item[]) items.push(item);
      } else {
        items.push(field as Item);
      }
      sizes?.push(items.length - start);
    }
    if (sizes && this.sizesName) attributes[this.sizesName] = denseArrayAttr(sizes, i32);
    // An array that grew by pushing holds spare room, which adds up over a million ops.
    return items.slice();
  }
}

function between(values: readonly Value[], start: number, end: number): readonly Value[] {
  return end - start === values.length ? values : sliceOf(values, start, end);
}

function missing(opName: string, slot: ValueSlot): never {
  throw new TypeError(`cannot build '${opName}' without '${slot.name}'`);
}

export function isAbsent(slot: ValueSlot, values: readonly Value[], attributes: Attributes): boolean {
  return slot.arity === "composite" && slot.omittable && values.length === 0 && !attributes[slot.name];
}

export interface LayoutSpecs {
  readonly operands?: Specs<OperandSpec>;
  readonly results?: Specs<OperandSpec>;
  readonly attributes?: Specs<AttributeSpec>;
  readonly regions?: Specs<RegionSpec>;
  readonly successors?: Specs<SuccessorSpec>;
}

/** A definition gets decoders of its own once it has been used this often. */
const HOT_DECODES = 500;

/** The views that cost most to decode. They are not frozen, so a plugin always gets a fresh one. */
const sharedViews = new WeakMap<Operation, FieldValues>();

export class OpLayout {
  readonly operands: ValueSlots;
  readonly results: ValueSlots;
  readonly attributes: readonly AttributeSlot[];
  readonly regions: readonly { readonly name: string; readonly spec: RegionSpec }[];
  readonly successors: readonly { readonly name: string; readonly spec: SuccessorSpec }[];
  /** Names of the attributes that belong to the definition; all others are discardable. */
  readonly properties: ReadonlySet<string>;
  /** Every default, in one record that ops with nothing else to store can share. */
  readonly presets: Attributes;
  /** Whether it has just a fixed number of operands and results, besides attributes. */
  readonly isFixed: boolean;
  #decodes = 0;
  #decoders: Decoders | undefined = undefined;

  constructor(specs: LayoutSpecs) {
    this.operands = new ValueSlots(specs.operands ?? {}, "operandSegmentSizes");
    this.results = new ValueSlots(specs.results ?? {}, "resultSegmentSizes");
    this.attributes = Object.entries(specs.attributes ?? {}).map(([name, spec]) => ({
      name,
      spec,
      preset: spec.fallback === undefined ? undefined : spec.codec.encode(spec.fallback),
    }));
    this.regions = Object.entries(specs.regions ?? {}).map(([name, spec]) => ({ name, spec }));
    this.successors = Object.entries(specs.successors ?? {}).map(([name, spec]) => ({ name, spec }));
    const composites = this.operands.slots.filter((slot) => slot.arity === "composite");
    const sizes = [this.operands.sizesName, this.results.sizesName].filter((name) => name !== undefined);
    this.properties = new Set([...[...this.attributes, ...composites].map(({ name }) => name), ...sizes]);
    const presets = this.attributes.flatMap(({ name, preset }) => (preset ? [[name, preset]] : []));
    this.presets = presets.length === 0 ? NO_ATTRIBUTES : Object.freeze(Object.fromEntries(presets));
    this.isFixed =
      this.regions.length + this.successors.length === 0 &&
      [this.operands, this.results].every(({ slots, singles }) => singles === slots.length);
  }

  attributeField(position: number, stored: Attribute | undefined): unknown {
    const { spec, preset } = this.attributes[position];
    return stored === undefined || stored === preset ? spec.fallback : spec.codec.decode(stored);
  }

  regionField(position: number, { regions }: Operation): unknown {
    const { spec } = this.regions[position];
    if (spec === "blocks") return regions.slice(position).map((region) => region.blocks[0]);
    return spec === "region" ? regions[position] : regions[position].blocks[0];
  }

  successorField(position: number, { successors }: Operation): unknown {
    return this.successors[position].spec === "labels" ? successors.slice(position) : successors[position];
  }

  #fillInputs(operands: readonly Value[], attributes: Attributes, view: FieldValues): FieldValues {
    if (++this.#decodes === HOT_DECODES) this.#decoders = generateDecoders(this);
    this.operands.decode(operands, attributes, view);
    for (let i = 0; i < this.attributes.length; i++) {
      const { name } = this.attributes[i];
      view[name] = this.attributeField(i, attributes[name]);
    }
    return view;
  }

  /** Operands and attributes: what result types are inferred from. */
  decodeInputs(operands: readonly Value[], attributes: Attributes): FieldValues {
    const decoders = this.#decoders;
    return decoders ? decoders.inputs(operands, attributes) : this.#fillInputs(operands, attributes, {});
  }

  decode(op: Operation): FieldValues {
    if (this.isFixed || isFreezing()) return this.#decode(op);
    let view = sharedViews.get(op);
    if (!view) {
      view = this.#decode(op);
      sharedViews.set(op, view);
    }
    return view;
  }

  #decode(op: Operation): FieldValues {
    const decoders = this.#decoders;
    if (decoders) return decoders.view(op);
    const view = this.#fillInputs(op.operands, op.attributes, { op });
    this.results.decode(op.results, op.attributes, view);
    for (let i = 0; i < this.regions.length; i++) view[this.regions[i].name] = this.regionField(i, op);
    for (let i = 0; i < this.successors.length; i++)
      view[this.successors[i].name] = this.successorField(i, op);
    return view;
  }

  /** Fills in defaults, so that equal ops have equal attributes. */
  complete(attributes: Attributes): Attributes {
    for (const name in attributes) {
      if (attributes[name] !== this.presets[name]) {
        return this.presets === NO_ATTRIBUTES ? attributes : { ...this.presets, ...attributes };
      }
    }
    return this.presets;
  }
}
