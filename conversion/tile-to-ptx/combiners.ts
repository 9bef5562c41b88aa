/** Reductions and scans by a program's own combiner, which has no identity and need not commute. */

import * as arith from "../../dialects/arith/index.ts";
import { CustomReduceOp, CustomScanOp } from "../../dialects/tile/index.ts";
import { layoutOf } from "../../dialects/tile/layout-attrs.ts";
import type { Block, TensorType, Value } from "../../ir/index.ts";
import { registerOffsets } from "../../layout/registers.ts";
import type { ThreadBuilder } from "../thread/index.ts";
import { threadPattern } from "../thread/patterns.ts";
import type { Condition } from "../thread/scalars.ts";
import { exchange } from "../thread/warp.ts";
import { assemble, lookup } from "./rearrangements.ts";
import { laneMasks, requireOneWarp } from "./reductions.ts";

/** One element of each tensor. */
type Tuple = readonly Value[];

interface Combining {
  readonly sources: readonly Value<TensorType>[];
  readonly dim: number;
  readonly body: Block;
  readonly reverse?: boolean;
}

/**
 * Joins ever larger blocks of the axis, a digit at a time. Each register keeps its block's total and, if asked,
 * its prefix within that block. A block that begins in the padding is left out.
 */
function combineLines(
  t: ThreadBuilder,
  { sources, dim, body, reverse }: Combining,
  withPrefixes: boolean,
): Tuple[] {
  requireOneWarp(t, sources[0], dim);
  const layout = layoutOf(sources[0].type);
  const extent = sources[0].type.shape[dim];
  const known = new Map<string, Tuple>();
  const combine = (earlier: Tuple, later: Tuple): Tuple => {
    const operands = [...earlier, ...later];
    const key = operands.map(({ id }) => id).join();
    const mapping = new Map(body.arguments.map((argument, i) => [argument, operands[i]]));
    if (!known.has(key)) {
      for (const op of body.operations.slice(0, -1)) t.builder.clone(op, mapping);
      known.set(
        key,
        body.operations[body.operations.length - 1].operands.map((value) => mapping.get(value) ?? value),
      );
    }
    return known.get(key) ?? [];
  };
  const choose = (condition: Condition, a: () => Tuple, b: Tuple): Tuple =>
    condition === false ? b : a().map((value, i) => t.select(condition, value, b[i]));
  /** `low` lies at lower positions than `high`. */
  const join = (low: Tuple, high: Tuple, highExists: Condition): Tuple =>
    choose(highExists, () => (reverse ? combine(high, low) : combine(low, high)), low);
  const offsets = registerOffsets(layout);
  /** Whether a real element lies `shift` into the register's block of `span` elements. */
  const exists = (register: number, span: number, shift: number): Condition => {
    if (layout.extents[dim] === extent) return true;
    const start = t.div(t.origin(layout)[dim].plus(offsets[register][dim]), span).times(span).plus(shift);
    return start.max < extent || t.less(start, extent);
  };

  const registers = sources.map((source) => t.registers(source));
  let totals = offsets.map((_, register): Tuple => registers.map((values) => values[register]));
  let prefixes = withPrefixes ? totals : [];
  for (const digit of layout.digitsAlong(dim)) {
    for (const [bit, mask] of laneMasks(digit).entries()) {
      const half = digit.stride << bit;
      const isHigh = t.compare("ne", t.binary(arith.AndIOp, t.i32(t.lane), mask), 0);
      const others = totals.map((total) => total.map((value) => exchange(t, value, mask)));
      prefixes = prefixes.map((prefix, i) =>
        reverse
          ? choose(isHigh, () => prefix, join(prefix, others[i], exists(i, 2 * half, half)))
          : choose(isHigh, () => combine(others[i], prefix), prefix),
      );
      totals = totals.map((total, i) =>
        join(
          choose(isHigh, () => others[i], total),
          choose(isHigh, () => total, others[i]),
          exists(i, 2 * half, half),
        ),
      );
    }
    if (digit.input !== "register") continue;
    const { place, size, stride } = digit;
    const position = (register: number): number => Math.floor(register / place) % size;
    const existsAt = (register: number, at: number): Condition =>
      exists(register, size * stride, at * stride);
    // Each register's own block, joined with all that the scan meets before it.
    const running = [...totals];
    const step = reverse ? place : -place;
    const hasEarlier = (register: number): boolean => position(register) !== (reverse ? size - 1 : 0);
    const extend = (own: Tuple, register: number): Tuple =>
      reverse
        ? join(own, running[register + step], existsAt(register, position(register) + 1))
        : join(running[register + step], own, existsAt(register, position(register)));
    const order = reverse ? [...running.keys()].reverse() : [...running.keys()];
    for (const register of order.filter(hasEarlier)) running[register] = extend(totals[register], register);
    prefixes = prefixes.map((prefix, register) => (hasEarlier(register) ? extend(prefix, register) : prefix));
    totals = running.map(
      (_, register) => running[register + ((reverse ? 0 : size - 1) - position(register)) * place],
    );
  }
  return withPrefixes ? prefixes : totals;
}

const lowerCustomScan = threadPattern(CustomScanOp, (view, t) => {
  const prefixes = combineLines(t, view, true);
  return view.results.map(({ type }, i) =>
    t.tensor(
      prefixes.map((prefix) => prefix[i]),
      type,
    ),
  );
});

const lowerCustomReduce = threadPattern(CustomReduceOp, (view, t) => {
  const totals = combineLines(t, view, false);
  return view.results.map(({ type }, i) => {
    const at = lookup(
      totals.map((total) => total[i]),
      layoutOf(view.sources[0].type),
    );
    return assemble(t, type, (offset) => at(offset.toSpliced(view.dim, 0, 0)));
  });
});

export const combinerPatterns = [lowerCustomScan, lowerCustomReduce];
