import * as memref from "../dialects/memref/index.ts";
import { ForOp, IfOp } from "../dialects/scf/index.ts";
import { GetOp } from "../dialects/tile/index.ts";
import { IntegerAttr, integerAttr } from "../ir/attributes.ts";
import { index } from "../ir/index.ts";
import { Attribute } from "../ir/interned.ts";
import { Value } from "../ir/operation.ts";
import { constantOf } from "../ir/pattern.ts";
import { Elementwise } from "../ir/traits.ts";
import { blocksOf } from "../ir/walk.ts";
import type { Footprint } from "./footprint.ts";
import type { Step } from "./steps.ts";
import { isLoop } from "./steps.ts";
import type { GridTouches } from "./touches.ts";

/** Works out, thread by thread, the values of `tile.per_thread` that follow from the thread's number and constants. */

/** Longer computations are not followed. */
const MAX_DEPTH = 32;

export class ThreadValues {
  readonly #known = new Map<Value, readonly Attribute[] | undefined>();
  readonly #keys = new Map<Value, readonly string[]>();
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

  /** For each thread a text, which is equal for two threads only if the value is. */
  keysOf(value: Value, depth = 0): readonly string[] {
    const keys = this.#keys.get(value) ?? this.#findKeys(value, depth);
    this.#keys.set(value, keys);
    return keys;
  }

  #findKeys(value: Value, depth: number): readonly string[] {
    if (!this.touches.divergence.varying.has(value)) return this.#threads.map(() => "");
    const known = this.of(value);
    if (known) return known.map(String);
    const op = this.touches.facts.producer(value);
    // A load gives the threads that name one element the same value, but a shuffle or an atomic does not.
    const follows = op && (op.hasTrait(Elementwise) || GetOp.is(op) || memref.LoadOp.is(op));
    if (!follows || depth >= MAX_DEPTH) return this.#threads.map(String);
    return this.#combined(op.operands.map((operand) => this.keysOf(operand, depth + 1)));
  }

  /** Each thread gets the number of the first one whose keys are all the same. */
  #combined(lists: readonly (readonly string[])[]): string[] {
    const firsts = new Map<string, string>();
    return this.#threads.map((thread) => {
      const key = lists.map((keys) => keys[thread]).join();
      if (!firsts.has(key)) firsts.set(key, `${thread}`);
      return firsts.get(key) ?? key;
    });
  }

  /** The element that each thread reaches, less the offsets that all threads add alike. */
  placesOf({ spans }: Footprint): number[][] | undefined {
    if (!spans) return undefined;
    const places = this.#threads.map(() => spans.map(() => 0));
    for (const [axis, { start }] of spans.entries()) {
      for (const [term, coefficient] of start.terms) {
        if (!this.touches.divergence.varying.has(term)) continue;
        const values = this.#integersOf(term);
        if (!values) return undefined;
        for (const thread of this.#threads) places[thread][axis] += coefficient * values[thread];
      }
    }
    return places;
  }

  #integersOf(value: Value): number[] | undefined {
    const values = this.of(value);
    return values?.every((each) => IntegerAttr.is(each))
      ? values.map((each) => Number(each.value))
      : undefined;
  }

  /** The threads that get to a step, if its branches can be worked out. One whose loop may run counts, but is not sure. */
  threadsAt(step: Step): { readonly threads: readonly number[]; readonly areSure: boolean } | undefined {
    let [threads, areSure] = [this.#threads, true];
    for (let inner = step; inner.parent; inner = inner.parent) {
      const outer = inner.parent;
      if (!this.touches.divergence.divergent.has(outer)) continue;
      if (isLoop(outer)) {
        const loop = ForOp.match(outer.op);
        const [from, to] = [loop?.lowerBound, loop?.upperBound].map(
          (bound) => bound && this.#integersOf(bound),
        );
        if (from && to) threads = threads.filter((thread) => from[thread] < to[thread]);
        else areSure = false;
        continue;
      }
      const condition = IfOp.match(outer.op)?.condition;
      const taken = condition && this.#integersOf(condition);
      if (!taken) return undefined;
      const isThen = inner.siblings === outer.blocks[0];
      threads = threads.filter((thread) => (taken[thread] !== 0) === isThen);
    }
    return { threads, areSure };
  }

  /** Pairs of different threads, one of each list, that reach the same element. Each of `seconds` is in at most one. */
  sharing(
    footprint: Footprint,
    firsts: readonly number[],
    seconds: readonly number[] = firsts,
  ): [number, number][] {
    if (!footprint.spans) return [];
    const terms = footprint.spans.flatMap(({ start }) => [...start.terms.keys()]);
    const keys =
      this.placesOf(footprint)?.map(String) ?? this.#combined(terms.map((term) => this.keysOf(term)));
    const holders = new Map<string, number[]>();
    for (const thread of firsts)
      holders.set(keys[thread], [...(holders.get(keys[thread]) ?? []), thread].slice(0, 2));
    return seconds.flatMap((second): [number, number][] => {
      const first = holders.get(keys[second])?.find((thread) => thread !== second);
      return first === undefined ? [] : [first < second ? [first, second] : [second, first]];
    });
  }
}
