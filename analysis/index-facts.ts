/** The integer ranges of a function in JavaScript numbers, as the passes on tiles use them. */

import type { IndexFacts, Range } from "../interfaces/integer-ranges.ts";
import type { Index } from "../interfaces/regions.ts";
import { type Operation, UseIndex, type Value } from "../ir/index.ts";
import { LARGEST_DIVISOR } from "../numerics/ranges.ts";
import { IntegerRanges } from "./integer-ranges.ts";

export type { IndexFacts, Range };

const EXACT = Number.MAX_SAFE_INTEGER;

class Facts implements IndexFacts {
  #ranges: IntegerRanges | undefined;

  constructor(private readonly root: Operation) {}

  get #known(): IntegerRanges {
    this.#ranges ??= new IntegerRanges(this.root);
    return this.#ranges;
  }

  divisor(index: Index): number {
    return (typeof index === "number" ? Math.abs(index) : this.#known.of(index).divisor) || LARGEST_DIVISOR;
  }

  range(index: Index): Range {
    if (typeof index === "number") return { min: index, max: index };
    const known = this.#known.of(index);
    const [min, max] = [Number(known.min), Number(known.max)];
    return {
      min: min < -EXACT ? -Infinity : Math.min(min, EXACT),
      max: max > EXACT ? Infinity : Math.max(max, -EXACT),
    };
  }

  constant(index: Index): number | undefined {
    const { min, max } = this.range(index);
    return min === max ? min : undefined;
  }

  producer(value: Value): Operation | undefined {
    return UseIndex.of(this.root).definingOp(value);
  }
}

const known = new WeakMap<Operation, IndexFacts>();

/** Worked out once for each snapshot of a function. Values defined outside `root` are unknown. */
export function indexFacts(root: Operation): IndexFacts {
  let facts = known.get(root);
  if (!facts) {
    facts = new Facts(root);
    known.set(root, facts);
  }
  return facts;
}
