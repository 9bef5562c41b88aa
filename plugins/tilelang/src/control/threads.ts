/** What follows from a thread's number alone, worked out for each thread of a block. */
import { bitWidth, elementCount, IntegerAttr, i1, i32, type Value } from "tile-opt";
import type { Context, Kernel } from "../context.ts";
import { BindOp, ConstantOp, ExprOp, ForOp } from "../dialect.ts";
import type { Tree } from "../tree.ts";
import { Affine } from "../values/affine.ts";
import { floorMod, floorQuotient } from "../values/integers.ts";
import { isInteger } from "../values/types.ts";

export const WARP = 32;
export const WARPGROUP = 128;

export const numbers = (first: number, count: number): number[] =>
  Array.from({ length: count }, (_, i) => first + i);

/** 0 for `threadIdx.x` and `blockIdx.x`, and so on. */
export const dimensionOf = (tag: string): number => "xyz".indexOf(tag.slice(-1));

/** A thread's number, divided and then reduced, as each of TileLang's thread indices is. */
export interface Digit {
  readonly divisor: number;
  readonly modulus: number;
}

export function threadDigit({ threads }: Kernel, dimension: number): Digit {
  return { divisor: elementCount(threads.slice(0, dimension)), modulus: threads[dimension] };
}

export function digitOfCall(
  kernel: Kernel,
  name: string,
  args: readonly (number | undefined)[],
): Digit | undefined {
  const [first = WARP, second = WARPGROUP / WARP] = args;
  const all = elementCount(kernel.threads);
  if (name === "launch_thread_idx") return threadDigit(kernel, first);
  if (name === "get_lane_idx") return { divisor: 1, modulus: first };
  if (name === "get_warp_idx" || name === "get_warp_idx_sync") return { divisor: first, modulus: all };
  return name === "get_warp_group_idx" ? { divisor: first * second, modulus: all } : undefined;
}

export function digitForm(c: Context, { divisor, modulus }: Digit): Affine {
  return floorMod(c, floorQuotient(c, c.threadNumber, Affine.of(divisor), i32), Affine.of(modulus), i32);
}

const OPERATORS: Readonly<Record<string, (a: number, b: number, c: number) => number | boolean>> = {
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  div: (a, b) => Math.trunc(a / b),
  mod: (a, b) => a % b,
  floordiv: (a, b) => Math.floor(a / b),
  floormod: (a, b) => a - Math.floor(a / b) * b,
  min: (a, b) => Math.min(a, b),
  max: (a, b) => Math.max(a, b),
  eq: (a, b) => a === b,
  ne: (a, b) => a !== b,
  lt: (a, b) => a < b,
  le: (a, b) => a <= b,
  gt: (a, b) => a > b,
  ge: (a, b) => a >= b,
  and: (a, b) => a && b,
  or: (a, b) => a || b,
  not: (a) => !a,
  cast: (a) => a,
  likely: (a) => a,
  bitwise_and: (a, b) => a & b,
  shift_right: (a, b) => a >> b,
};

const tables = new WeakMap<Kernel, Map<Value, readonly number[] | undefined>>();

function compute(tree: Tree, kernel: Kernel, value: Value): readonly number[] | undefined {
  const every = numbers(0, elementCount(kernel.threads));
  const ofDigit = ({ divisor, modulus }: Digit): number[] =>
    every.map((thread) => Math.floor(thread / divisor) % modulus);
  const op = tree.uses.definingOp(value);
  const tag = op ? undefined : ForOp.match(tree.uses.parent(value))?.thread;
  if (!op) return tag?.startsWith("threadIdx") ? ofDigit(threadDigit(kernel, dimensionOf(tag))) : undefined;
  const literal = ConstantOp.match(op)?.literal;
  if (literal) return IntegerAttr.is(literal) ? every.map(() => Number(literal.value)) : undefined;
  if (BindOp.is(op)) return inEachThread(tree, kernel, op.operands[0]);
  const name = ExprOp.match(op)?.kind ?? tree.call(value)?.name;
  if (!name || !(value.type === i1 || (isInteger(value.type) && bitWidth(value.type) >= 32)))
    return undefined;
  const operands = op.operands.flatMap((operand) => [inEachThread(tree, kernel, operand) ?? []]);
  if (operands.some(({ length }) => length === 0)) return undefined;
  const [a = [], b = [], c = []] = operands;
  const digit = digitOfCall(
    kernel,
    name,
    operands.map(([first]) => first),
  );
  if (digit) return ofDigit(digit);
  if (name === "tl_shuffle_elect")
    return every.map((thread) => Number(a[0] === 0 ? thread === 0 : thread % a[0] === 0));
  if (name === "shfl_sync" && operands[3][0] === WARP)
    return every.map((thread) => b[thread - (thread % WARP) + (c[thread] % WARP)]);
  const apply = OPERATORS[name];
  const results = apply && every.map((thread) => Number(apply(a[thread], b[thread], c[thread])));
  // Beyond these, C's types would matter.
  const isPlain = (result: number): boolean =>
    value.type === i1
      ? result === 0 || result === 1
      : result >= (value.type === i32 ? -(2 ** 31) : 0) && result < 2 ** 31;
  return results?.every(isPlain) ? results : undefined;
}

function inEachThread(tree: Tree, kernel: Kernel, value: Value): readonly number[] | undefined {
  const table = tables.get(kernel) ?? new Map();
  tables.set(kernel, table);
  if (!table.has(value)) table.set(value, compute(tree, kernel, value));
  return table.get(value);
}

export interface SplitCondition {
  /** The threads that pass the parts of the condition which depend on their numbers alone. */
  readonly passing: readonly number[];
  readonly onThreads: readonly Value[];
  readonly others: readonly Value[];
}

export function splitCondition(
  tree: Tree,
  kernel: Kernel,
  condition: Value,
  threads: readonly number[],
): SplitCondition {
  const partsOf = (value: Value): Value[] => {
    const expr = tree.uses.producer(value, ExprOp);
    return expr?.kind === "and" ? expr.inputs.flatMap(partsOf) : [value];
  };
  const parts = partsOf(condition);
  const onThreads = parts.filter((part) => inEachThread(tree, kernel, part));
  const passing = threads.filter((thread) =>
    onThreads.every((part) => inEachThread(tree, kernel, part)?.[thread]),
  );
  return { passing, onThreads, others: parts.filter((part) => !onThreads.includes(part)) };
}
