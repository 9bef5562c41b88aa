import { IntegerAttr, integerAttr } from "../ir/attributes.ts";
import { index } from "../ir/index.ts";
import { Attribute } from "../ir/interned.ts";
import { Value } from "../ir/operation.ts";
import { constantOf } from "../ir/pattern.ts";
import { blocksOf } from "../ir/walk.ts";
import type { Footprint } from "./footprint.ts";
import type { Step } from "./steps.ts";
import type { GridTouches } from "./touches.ts";

/** Works out, thread by thread, the values of `tile.per_thread` that follow from the thread's number and constants. */

/** Longer computations are not followed. */
const MAX_DEPTH = 32;

export class ThreadValues {
  readonly #known = new Map<Value, readonly Attribute[] | undefined>();
  readonly #threads: readonly number[];

  /** `perThread` is the step of a `tile.per_thread`. */
  constructor(
    perThread: Step,
    private readonly touches: GridTouches,
  ) {
    const [thread] = blocksOf(perThread.op)[0].arguments;
    this.#threads = Array.from({ length: touches.facts.range(thread).max + 1 }, (_, i) => i);
    this.#known.set(
      thread,
      this.#threads.map((number) => integerAttr(number, index)),
    );
  }

  /** One for each thread. */
  of(value: Value, depth = 0): readonly Attribute[] | undefined {
    if (!this.#known.has(value))
      this.#known.set(value, depth < MAX_DEPTH ? this.#fold(value, depth) : undefined);
    return this.#known.get(value);
  }

  #fold(value: Value, depth: number): readonly Attribute[] | undefined {
    const op = this.touches.facts.producer(value);
    if (op?.results.length !== 1 || op.regions.length > 0) return undefined;
    const operands = new Map(op.operands.map((operand) => [operand, this.of(operand, depth + 1)]));
    if ([...operands.values()].includes(undefined)) return undefined;
    const view = op.definition.view(op);
    const results = this.#threads.map((thread) => {
      const constant = (operand: Value): Attribute | undefined => operands.get(operand)?.[thread];
      const context = { constant, definingOp: () => undefined, producer: () => undefined };
      const folded = constantOf(op) ?? op.definition.spec.fold?.(view, context);
      return folded instanceof Value ? constant(folded) : folded;
    });
    return results.every((result) => result instanceof Attribute) ? results : undefined;
  }

  /** The element that each thread reaches, less the offsets that all threads add alike. */
  placesOf({ spans }: Footprint): number[][] | undefined {
    if (!spans) return undefined;
    const places = this.#threads.map(() => spans.map(() => 0));
    for (const [axis, { start }] of spans.entries()) {
      for (const [term, coefficient] of start.terms) {
        if (!this.touches.divergence.varying.has(term)) continue;
        const values = this.of(term);
        if (!values?.every((value) => IntegerAttr.is(value))) return undefined;
        for (const [thread, { value }] of values.entries())
          places[thread][axis] += coefficient * Number(value);
      }
    }
    return places;
  }
}

/** Each thread that has the place of an earlier one, with the first of those. */
export function threadsSharing(places: readonly (readonly number[])[]): [number, number][] {
  const firsts = new Map<string, number>();
  return places.flatMap((place, thread): [number, number][] => {
    const first = firsts.get(place.join());
    if (first === undefined) firsts.set(place.join(), thread);
    return first === undefined ? [] : [[first, thread]];
  });
}
