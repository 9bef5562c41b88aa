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

/** A range that an op asked for. */
interface Reading {
  readonly value: Value;
  readonly range: IntegerRange;
}

export class IntegerRanges implements RangeContext {
  readonly #solver = new ForwardSolver<IntegerRange>({ ...lattice, transfer: (op) => this.#visit(op) });
  /** Of each op's latest visit. Most ops of a loop would read the same in each of its sweeps. */
  readonly #readings = new Map<Operation, readonly Reading[]>();
  #openReadings: Reading[] | undefined = undefined;

  /** Values that are defined outside `root` may be anything. */
  constructor(root: Operation) {
    this.#solver.solve(root);
    this.#readings.clear();
  }

  get ancestors(): readonly Operation[] {
    return this.#solver.ancestors;
  }

  of(index: Index): IntegerRange {
    if (typeof index === "number") return constantRange(BigInt(index));
    const range = this.#solver.get(index);
    this.#openReadings?.push({ value: index, range });
    return range;
  }

  /** A pass may also describe the values that it creates. */
  set(value: Value, range: IntegerRange | undefined): void {
    if (isInteger(value))
      this.#solver.set(value, range ? wrapped(range, bitWidth(value.type)) : anything(value));
  }

  #stillHold(readings: readonly Reading[]): boolean {
    for (let i = 0; i < readings.length; i++)
      if (this.#solver.get(readings[i].value) !== readings[i].range) return false;
    return true;
  }

  #visit(op: Operation): void {
    const { results } = op;
    const definesIntegers =
      op.regions.length > 0 || (results.length === 1 ? isInteger(results[0]) : results.some(isInteger));
    if (!definesIntegers) return;
    const earlier = this.#readings.get(op);
    if (earlier && this.#stillHold(earlier)) return;
    this.#openReadings = [];
    this.#readings.set(op, this.#openReadings);
    this.#infer(op);
    this.#openReadings = undefined;
  }

  #infer(op: Operation): void {
    const constant = op.operands.length === 0 ? constantOf(op) : undefined;
    if (IntegerAttr.is(constant)) this.set(op.results[0], constantRange(constant.value));
    if (op.regions.length > 0 && isKernel(op)) {
      for (const { value, range } of kernelOf(op).parameters)
        this.set(value, range && integerRange(...range));
    }
    InfersRanges.of(op)?.(this);
  }
}
