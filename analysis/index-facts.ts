/** What can be proved of each integer in a function: its bounds, and a number that divides it. */

import { GridOp, type Index, PerThreadOp, RoleOp, ShapeOp } from "../dialects/tile/index.ts";
import type { IndexFacts, Range } from "../interfaces/integer-ranges.ts";
import {
  bitWidth,
  blocksOf,
  constantOf,
  DYNAMIC,
  IntegerAttr,
  IntegerOrIndexType,
  type Operation,
  terminatorOf,
  type Value,
} from "../ir/index.ts";
import { gcd } from "../numerics/integers.ts";
import { limits } from "../targets/index.ts";

export type { IndexFacts, Range };

/** Only the constant zero has divisor 0. */
interface Fact extends Range {
  readonly divisor: number;
}

const UNKNOWN: Fact = { min: -Infinity, max: Infinity, divisor: 1 };
/** Stands for "any", where a caller needs a positive divisor. */
const LARGEST_DIVISOR = 2 ** 30;

const exactly = (value: number): Fact => ({ min: value, max: value, divisor: Math.abs(value) });
const positiveConstant = (fact: Fact): boolean => fact.min === fact.max && fact.min > 0;
const product = (a: number, b: number): number => (a === 0 || b === 0 ? 0 : a * b);

function either(a: Fact, b: Fact): Fact {
  return { min: Math.min(a.min, b.min), max: Math.max(a.max, b.max), divisor: gcd(a.divisor, b.divisor) };
}

function multiply(a: Fact, b: Fact): Fact {
  const corners = [a.min, a.max].flatMap((x) => [product(x, b.min), product(x, b.max)]);
  const divisor = a.divisor * b.divisor;
  return {
    min: Math.min(...corners),
    max: Math.max(...corners),
    divisor: Number.isSafeInteger(divisor) ? divisor : Math.max(a.divisor, b.divisor),
  };
}

/** Dividing by zero is undefined, so a divisor may be taken not to be zero. */
function nonZero(divisor: Fact): Fact {
  return divisor.min === 0 && divisor.max > 0 ? { ...divisor, min: 1 } : divisor;
}

function divide(round: (quotient: number) => number, signed: boolean) {
  return (a: Fact, divisor: Fact): Fact => {
    const b = nonZero(divisor);
    if (b.min < 1 || (!signed && a.min < 0)) return UNKNOWN;
    const exact = positiveConstant(b) && a.divisor % b.min === 0;
    const corners = [a.min, a.max].flatMap((x) => [x / b.min, Number.isFinite(x) ? x / b.max : x].map(round));
    return { min: Math.min(...corners), max: Math.max(...corners), divisor: exact ? a.divisor / b.min : 1 };
  };
}

function remainder(signed: boolean) {
  return (a: Fact, divisor: Fact): Fact => {
    const b = nonZero(divisor);
    if (b.min < 1) return UNKNOWN;
    if (a.min >= 0 && a.max < b.min) return a;
    if (a.min >= 0 && a.min === a.max && positiveConstant(b)) return exactly(a.min % b.min);
    if (a.min >= 0) return { min: 0, max: Math.min(a.max, b.max - 1), divisor: gcd(a.divisor, b.divisor) };
    return { min: signed ? 1 - b.max : 0, max: b.max - 1, divisor: gcd(powerOfTwoIn(a.divisor), b.divisor) };
  };
}

function powerOfTwoIn(divisor: number): number {
  return gcd(divisor, LARGEST_DIVISOR);
}

function extreme(pick: (a: number, b: number) => number, signed: boolean) {
  return (a: Fact, b: Fact): Fact => {
    const divisor = gcd(a.divisor, b.divisor);
    if (signed || (a.min >= 0 && b.min >= 0))
      return { min: pick(a.min, b.min), max: pick(a.max, b.max), divisor };
    // As an unsigned number, a negative operand is the larger one.
    const bound = [a, b].find((fact) => fact.min >= 0);
    return bound && pick === Math.min ? { min: 0, max: bound.max, divisor } : either(a, b);
  };
}

function shifted(apply: (a: Fact, b: Fact) => Fact) {
  return (a: Fact, b: Fact): Fact =>
    b.min === b.max && b.min >= 0 && b.min < 53 ? apply(a, exactly(2 ** b.min)) : UNKNOWN;
}

function mask(a: Fact, b: Fact): Fact {
  const divisor = Math.max(powerOfTwoIn(a.divisor), powerOfTwoIn(b.divisor));
  const bounds = [a, b].filter((fact) => fact.min >= 0).map((fact) => fact.max);
  return bounds.length > 0 ? { min: 0, max: Math.min(...bounds), divisor } : { ...UNKNOWN, divisor };
}

const same = (a: Fact): Fact => a;
const zeroExtended = (a: Fact): Fact => (a.min >= 0 ? a : { ...UNKNOWN, divisor: powerOfTwoIn(a.divisor) });

const RULES: ReadonlyMap<string, (...operands: Fact[]) => Fact> = new Map(
  Object.entries<(...operands: Fact[]) => Fact>({
    "arith.addi": (a, b) => ({ min: a.min + b.min, max: a.max + b.max, divisor: gcd(a.divisor, b.divisor) }),
    "arith.subi": (a, b) => ({ min: a.min - b.max, max: a.max - b.min, divisor: gcd(a.divisor, b.divisor) }),
    "arith.muli": multiply,
    "arith.divui": divide(Math.floor, false),
    "arith.divsi": divide(Math.trunc, true),
    "arith.floordivsi": divide(Math.floor, true),
    "arith.ceildivui": divide(Math.ceil, false),
    "arith.ceildivsi": divide(Math.ceil, true),
    "arith.remui": remainder(false),
    "arith.remsi": remainder(true),
    "arith.minui": extreme(Math.min, false),
    "arith.minsi": extreme(Math.min, true),
    "arith.maxui": extreme(Math.max, false),
    "arith.maxsi": extreme(Math.max, true),
    "arith.shli": shifted(multiply),
    "arith.shrui": shifted(divide(Math.floor, false)),
    "arith.shrsi": shifted(divide(Math.floor, true)),
    "arith.andi": mask,
    "arith.select": (_condition, a, b) => either(a, b),
    "arith.index_cast": same,
    "arith.extsi": same,
    "arith.trunci": same,
    "arith.index_castui": zeroExtended,
    "arith.extui": zeroExtended,
    "launch.extent": () => ({ min: 0, max: limits.maxDimension, divisor: 1 }),
    "launch.stride": () => ({ min: 0, max: 2 ** 48, divisor: 1 }),
    "memref.dim": () => ({ min: 0, max: limits.maxDimension, divisor: 1 }),
    "nvgpu.cluster_rank": () => ({ min: 0, max: limits.blocksPerCluster - 1, divisor: 1 }),
    "tile.multiprocessors": () => ({ min: 1, max: 2 ** 16, divisor: 1 }),
  }),
);

/** The values that a counter takes from `start`, by `step`, while it is below `end`. */
function counter(start: Fact, end: Fact, step: Fact): Fact {
  const divisor = gcd(start.divisor, step.divisor);
  const last =
    divisor > 0 && Number.isFinite(end.max) ? Math.floor((end.max - 1) / divisor) * divisor : end.max;
  return { min: start.min, max: Math.max(start.min, last), divisor };
}

class Facts implements IndexFacts {
  readonly #facts = new Map<Value, Fact>();
  readonly #producers = new Map<Value, Operation>();

  constructor(root: Operation) {
    this.#visit(root, limits.warpsPerBlock);
  }

  /** A positive number that the index is a multiple of. */
  divisor(index: Index): number {
    return this.#of(index).divisor || LARGEST_DIVISOR;
  }

  range(index: Index): Range {
    return this.#of(index);
  }

  constant(index: Index): number | undefined {
    const { min, max } = this.#of(index);
    return min === max ? min : undefined;
  }

  producer(value: Value): Operation | undefined {
    return this.#producers.get(value);
  }

  #of(index: Index): Fact {
    return typeof index === "number" ? exactly(index) : (this.#facts.get(index) ?? UNKNOWN);
  }

  /** Arithmetic wraps, which keeps nothing but divisibility by powers of two. */
  #set(value: Value, fact: Fact): void {
    if (!IntegerOrIndexType.is(value.type)) return;
    // Bounds past 2^53 are rounded, so they keep well clear of wrapping and never name one value.
    const limit = 2 ** Math.min(bitWidth(value.type) - 1, 62);
    const fits =
      fact.min >= -limit &&
      fact.max < limit &&
      fact.min <= Number.MAX_SAFE_INTEGER &&
      fact.max >= Number.MIN_SAFE_INTEGER;
    if (fits) this.#facts.set(value, fact.min === fact.max ? exactly(fact.min + 0) : fact);
    else this.#facts.set(value, { ...UNKNOWN, divisor: powerOfTwoIn(fact.divisor) });
  }

  #visit(op: Operation, warps: number): void {
    for (const result of op.results) this.#producers.set(result, op);
    if (op.regions.length > 0) this.#visitRegions(op, warps);
    else if (op.results.length > 0 && IntegerOrIndexType.is(op.results[0].type)) this.#visitScalar(op);
  }

  #visitScalar(op: Operation): void {
    const constant = constantOf(op);
    const rule = RULES.get(op.name);
    if (IntegerAttr.is(constant)) {
      const value = Number(constant.value);
      if (Number.isSafeInteger(value)) this.#set(op.results[0], exactly(value));
    } else if (rule) {
      const fact = rule(...op.operands.map((operand) => this.#of(operand)));
      // These give one of their operands, so they cannot wrap, and one known end is worth keeping.
      if (/^arith\.(max|min|select)/.test(op.name)) this.#facts.set(op.results[0], fact);
      else this.#set(op.results[0], fact);
    }
    for (const [axis, extent] of ShapeOp.match(op)?.source.type.shape.entries() ?? []) {
      this.#set(
        op.results[axis],
        extent === DYNAMIC ? { min: 0, max: limits.maxDimension, divisor: 1 } : exactly(extent),
      );
    }
  }

  #visitRegions(op: Operation, outerWarps: number): void {
    const [grid, role, perThread] = [GridOp.match(op), RoleOp.match(op), PerThreadOp.match(op)];
    const warps = grid?.warps ?? (role ? role.endWarp - role.firstWarp : outerWarps);
    grid?.body.arguments.forEach((origin, axis) => {
      const [bound, step] = [this.#of(grid.bounds[axis]), this.#of(grid.steps[axis])];
      const padding = axis === 0 ? product((grid.cluster ?? 1) - 1, step.max) : 0;
      // No launch has more points than this on an axis.
      const max = Math.min(bound.max + padding, (limits.maxDimension + 1) * step.max);
      this.#facts.set(origin, counter(exactly(0), { ...bound, max }, step));
    });
    if (perThread)
      this.#set(perThread.body.arguments[0], { min: 0, max: warps * limits.warpSize - 1, divisor: 1 });
    const blocks = blocksOf(op);
    const visitBodies = (): void => {
      for (const block of blocks) for (const nested of block.operations) this.#visit(nested, warps);
    };
    if (op.name === "scf.for") {
      this.#visitLoop(op, visitBodies);
      return;
    }
    visitBodies();
    if (op.name !== "scf.if") return;
    for (const [i, result] of op.results.entries()) {
      const yielded = blocks.flatMap((block) => terminatorOf(block)?.operands[i] ?? []);
      this.#set(result, yielded.map((value) => this.#of(value)).reduce(either));
    }
  }

  /** A carried value is taken to keep its first value's divisor, until the body shows otherwise. */
  #visitLoop(loop: Operation, visitBody: () => void): void {
    const [start, end, step, ...initial] = loop.operands.map((operand) => this.#of(operand));
    const [body] = blocksOf(loop);
    const [inductionVariable, ...carried] = body.arguments;
    this.#facts.set(inductionVariable, loop.attributes.unsignedCmp ? UNKNOWN : counter(start, end, step));
    // An enclosing loop's earlier round is a head start that keeps nests from costing exponential time.
    const known = carried.map((value, i) => gcd(initial[i].divisor, this.#facts.get(value)?.divisor ?? 0));
    for (let changed = true; changed; ) {
      for (const [i, value] of carried.entries()) this.#set(value, { ...UNKNOWN, divisor: known[i] });
      visitBody();
      changed = false;
      for (const [i, next] of terminatorOf(body)?.operands.entries() ?? []) {
        if (!IntegerOrIndexType.is(next.type)) continue;
        known[i] = gcd(this.divisor(carried[i]), this.#of(next).divisor);
        changed ||= known[i] !== this.divisor(carried[i]);
      }
    }
    for (const [i, result] of loop.results.entries()) this.#set(result, this.#of(carried[i]));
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
