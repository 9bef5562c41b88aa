/** The memory that an access may touch, and whether two such can overlap. */

import { isAxisExtent, type MemorySpace, type ResolvedRegion } from "../dialects/tile/index.ts";
import { type Extent, Placement } from "../interfaces/buffers.ts";
import type { BarrierSlot } from "../interfaces/synchronization.ts";
import type { Value } from "../ir/index.ts";
import { gcd } from "../numerics/integers.ts";
import type { AffineForm, AffineForms, Recurrence } from "./affine.ts";

/** An offset of the form `base + pitch * (turn mod slots)`: a slot of a ring. */
interface Ring {
  readonly base: number;
  readonly pitch: number;
  readonly turn: AffineForm;
  readonly slots: number;
}

export interface Span {
  readonly start: AffineForm;
  /** At most this many elements. */
  readonly length: number;
  readonly ring?: Ring;
}

export interface Footprint {
  readonly buffer: Value;
  readonly space: MemorySpace | "barrier";
  /** One for each axis. Undefined: anywhere in the buffer. */
  readonly spans?: readonly Span[];
}

export class Footprints {
  readonly #extents = new Map<Value, Extent | undefined>();

  /** `varying` holds the values that differ between the threads that take part in one access. */
  constructor(
    readonly forms: AffineForms,
    readonly varying: ReadonlySet<Value>,
  ) {}

  ofRegion({ buffer, space, offsets, sizes }: ResolvedRegion): Footprint {
    const spans = sizes.map((size, axis) =>
      this.#span(
        this.forms.of(offsets[axis]),
        isAxisExtent(size) ? Infinity : this.forms.facts.range(size).max,
      ),
    );
    return { buffer, space, spans };
  }

  ofBarrier({ group, index }: BarrierSlot): Footprint {
    return { buffer: group, space: "barrier", spans: [this.#span(this.forms.of(index), 1)] };
  }

  #span(start: AffineForm, length: number): Span {
    if (start.terms.size !== 1 || start.slack.divisor !== 0) return { start, length };
    const [[value, pitch]] = start.terms;
    const remainder = pitch >= length && !this.varying.has(value) ? this.forms.asRemainder(value) : undefined;
    const ring = remainder && { base: start.constant, pitch, turn: remainder.form, slots: remainder.modulus };
    return { start, length, ring };
  }

  /** The footprint as it was `least` to `most` iterations ago. */
  earlier(footprint: Footprint, recurrence: Recurrence, least: number, most: number): Footprint {
    const back = (form: AffineForm): AffineForm => this.forms.earlier(form, recurrence, least, most);
    const spans = footprint.spans?.map(({ start, length, ring }) => ({
      start: back(start),
      length,
      ring: ring && { ...ring, turn: back(ring.turn) },
    }));
    return { ...footprint, spans };
  }

  /** Whether two buffers are the same, or were placed on some of the same memory. */
  shareMemory(a: Footprint, b: Footprint): boolean {
    if (a.buffer === b.buffer) return true;
    if (a.space !== b.space) return false;
    const [x, y] = [this.#extentOf(a.buffer), this.#extentOf(b.buffer)];
    return x !== undefined && y !== undefined && x.begin < y.end && y.begin < x.end;
  }

  /** Equal for buffers that lie on exactly the same memory. */
  memoryKey({ buffer, space }: Footprint): string {
    const extent = this.#extentOf(buffer);
    return extent ? `${space} ${extent.begin} ${extent.end}` : `${buffer.id}`;
  }

  #extentOf(buffer: Value): Extent | undefined {
    if (!this.#extents.has(buffer)) {
      const producer = this.forms.facts.producer(buffer);
      this.#extents.set(buffer, producer && Placement.of(producer));
    }
    return this.#extents.get(buffer);
  }

  mayOverlap(a: Footprint, b: Footprint): boolean {
    if (a.buffer !== b.buffer) return this.shareMemory(a, b);
    const others = b.spans;
    return !a.spans || !others || a.spans.every((span, axis) => this.#spansMayOverlap(span, others[axis]));
  }

  /** a - b, where each is evaluated by a thread of its own. */
  difference(a: AffineForm, b: AffineForm): AffineForm {
    if (this.varying.size === 0) return a.minus(b);
    const varies = (value: Value): boolean => this.varying.has(value);
    return this.forms.loosen(a, varies).minus(this.forms.loosen(b, varies));
  }

  #spansMayOverlap(a: Span, b: Span): boolean {
    if (a.length <= 0 || b.length <= 0 || (a.ring && b.ring && this.#areOtherSlots(a.ring, b.ring)))
      return false;
    return this.forms.mayLieWithin(this.difference(a.start, b.start), 1 - a.length, b.length - 1);
  }

  #areOtherSlots(a: Ring, b: Ring): boolean {
    if (a.base !== b.base || a.pitch !== b.pitch || a.slots !== b.slots) return false;
    const { constant, slack } = this.forms.loosen(a.turn.minus(b.turn));
    return constant % gcd(a.slots, slack.divisor) !== 0;
  }
}
