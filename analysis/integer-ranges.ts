/** The bounds and a divisor of every integer, at any level. Each op adds what it knows through `InfersRanges`. */

import { isKernel, kernelOf } from "../dialects/ptx/kernel.ts";
import { InfersRanges, type RangeContext } from "../interfaces/integer-ranges.ts";
import type { Index } from "../interfaces/regions.ts";
import {
  bitWidth,
  constantOf,
  IndexType,
  IntegerAttr,
  IntegerType,
  type Operation,
  type Value,
} from "../ir/index.ts";
import {
  constantRange,
  hull,
  type IntegerRange,
  integerRange,
  signedRange,
  within,
  wrapped,
} from "../numerics/ranges.ts";
import { ForwardSolver, type Lattice } from "./dataflow/solver.ts";

const isInteger = ({ type }: Value): boolean =>
  IndexType.is(type) || (IntegerType.is(type) && type.width > 0);
const anything = (value: Value): IntegerRange => signedRange(isInteger(value) ? bitWidth(value.type) : 64);

function covers(known: IntegerRange, arriving: IntegerRange): boolean {
  return (
    within(arriving, known) && (arriving.divisor === known.divisor || arriving.divisor % known.divisor === 0)
  );
}

const lattice: Lattice<IntegerRange> = {
  tracks: isInteger,
  initial: anything,
  join: (known, arriving) => (covers(known, arriving) ? known : hull(known, arriving)),
  // A bound that moves round a loop goes to the end of its type at once. A divisor can only fall so far.
  widen(known, arriving, value) {
    if (covers(known, arriving)) return known;
    const all = anything(value);
    return {
      min: arriving.min < known.min ? all.min : known.min,
      max: arriving.max > known.max ? all.max : known.max,
      divisor: hull(known, arriving).divisor,
    };
  },
};

export class IntegerRanges implements RangeContext {
  readonly #solver = new ForwardSolver<IntegerRange>({ ...lattice, transfer: (op) => this.#infer(op) });

  /** Values that are defined outside `root` may be anything. */
  constructor(root: Operation) {
    this.#solver.solve(root);
  }

  get ancestors(): readonly Operation[] {
    return this.#solver.ancestors;
  }

  of(index: Index): IntegerRange {
    return typeof index === "number" ? constantRange(BigInt(index)) : this.#solver.get(index);
  }

  /** A pass may also describe the values that it creates. */
  set(value: Value, range: IntegerRange | undefined): void {
    if (isInteger(value))
      this.#solver.set(value, range ? wrapped(range, bitWidth(value.type)) : anything(value));
  }

  #infer(op: Operation): void {
    const { results } = op;
    if (op.regions.length === 0) {
      if (results.length === 0 || !(isInteger(results[0]) || (results.length > 1 && results.some(isInteger))))
        return;
      const constant = op.operands.length === 0 ? constantOf(op) : undefined;
      if (IntegerAttr.is(constant)) {
        // Each sweep of a loop comes by again.
        if (this.#solver.has(results[0])) return;
        this.set(results[0], constantRange(constant.value));
      }
    } else if (isKernel(op)) {
      for (const { value, range } of kernelOf(op).parameters)
        this.set(value, range && integerRange(...range));
    }
    InfersRanges.of(op)?.(this);
  }
}
