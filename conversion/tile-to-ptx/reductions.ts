/** Reductions and scans within a warp: over each thread's registers, then between lanes by butterfly shuffles. */

import { QUAD, quadsHoldLines } from "../../analysis/instructions/quad-sums.ts";
import * as arith from "../../dialects/arith/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { ExtractOp, layoutOf, PartialReduceOp, ReduceOp, ScanOp } from "../../dialects/tile/index.ts";
import { bitWidth, FloatType, f32, i1, i32, type TensorType, type Type, type Value } from "../../ir/index.ts";
import {
  LANES,
  type PlacedDigit,
  type RegisterInput,
  registerAt,
  registerOffsets,
  removeAxis,
} from "../../layout/index.ts";
import { combinerFor } from "../../transforms/expand/reductions.ts";
import { type ThreadBuilder, threadPattern } from "../thread/index.ts";
import type { Pair } from "../thread/pairs.ts";
import { inPairs, onPairs } from "../thread/pairs.ts";
import { exchange } from "../thread/warp.ts";
import { sumOverQuads } from "./dot-products.ts";
import { assemble, lookup } from "./rearrangements.ts";

type Kind = "add" | "max" | "min";

function combine(t: ThreadBuilder, kind: Kind, a: Value, b: Value): Value {
  // A sum's order is open anyway, so it takes in any product that allows contraction.
  if (kind === "add" && FloatType.is(a.type))
    return t.create(arith.AddFOp, { lhs: a, rhs: b, fastmath: ["contract"] }).result;
  return t.binary(combinerFor(kind, a.type), a, b);
}

/** NaN is what max and min skip, and only -0 leaves every float as it is when added. */
function identity(t: ThreadBuilder, kind: Kind, type: Type): Value {
  if (FloatType.is(type)) return t.constant(kind === "add" ? -0 : Number.NaN, type);
  if (type === i1) return t.predicate(kind === "min");
  const half = 1n << BigInt(bitWidth(type) - 1);
  return t.constant({ add: 0n, max: -half, min: half - 1n }[kind], type);
}

export function laneMasks({ input, place, size }: PlacedDigit<RegisterInput>): number[] {
  return input === "lane" ? Array.from({ length: Math.log2(size) }, (_, bit) => place << bit) : [];
}

/** A few chains keep the adders busy without holding many partial results. */
const CHAINS = 4;

function fold<T>(values: readonly T[], join: (a: T, b: T) => T, most = CHAINS): T {
  const chains = values.slice(0, most);
  for (let i = most; i < values.length; i++) chains[i % most] = join(chains[i % most], values[i]);
  while (chains.length > 1) chains.push(join(...(chains.splice(0, 2) as [T, T])));
  return chains[0];
}

/** The sums of f32 lines by packed additions, if neighbouring registers allow: they lie in one line, or in two side by side. */
function sumInPairs(
  t: ThreadBuilder,
  lines: readonly (readonly Value[])[],
  pairsShareLine: boolean,
): Value[] | undefined {
  const add = (a: Pair, b: Pair): Pair => onPairs(t, "add", [a, b], { contract: true });
  if (pairsShareLine) {
    if (lines.some(({ length }) => length % 2 !== 0 || length < CHAINS)) return undefined;
    return lines.map((line) => fold(inPairs(line), add).reduce((a, b) => combine(t, "add", a, b)));
  }
  if (lines.length % 2 !== 0 || lines.some(({ length }) => length !== lines[0].length)) return undefined;
  const chains = Math.ceil((2 * CHAINS) / lines.length);
  return lines.flatMap((line, i) =>
    i % 2
      ? []
      : fold(
          line.map((value, j): Pair => [value, lines[i + 1][j]]),
          add,
          chains,
        ),
  );
}

/** Each warp's result for each line along `dim`, found by its offset with that axis left out. */
function reduceInWarps(
  t: ThreadBuilder,
  kind: Kind,
  source: Value<TensorType>,
  dim: number,
): ReturnType<typeof lookup> {
  const layout = layoutOf(source.type);
  const reduced = removeAxis(layout, dim);
  const [registers, start, extent] = [t.registers(source), t.origin(layout)[dim], source.type.shape[dim]];
  const lines = Array.from({ length: reduced.size("register") }, (): Value[] => []);
  for (const [register, offset] of registerOffsets(layout).entries()) {
    if (offset[dim] >= extent) continue;
    const inside = start.max + offset[dim] < extent || t.less(start, extent - offset[dim]);
    const value =
      inside === true
        ? registers[register]
        : t.select(inside, registers[register], identity(t, kind, source.type.element));
    lines[registerAt(reduced, offset.toSpliced(dim, 1)) ?? -1].push(value);
  }
  const isPacked = kind === "add" && source.type.element === f32 && t.target.features.has("f32x2");
  const mayUseMma = kind === "add" && !t.perThread && quadsHoldLines(source.type, dim);
  const ofQuads = mayUseMma ? sumOverQuads(t, lines) : undefined;
  let totals =
    ofQuads ||
    (isPacked && sumInPairs(t, lines, layout.digits.register[0]?.axis === dim)) ||
    lines.map((line) => fold(line, (a, b) => combine(t, kind, a, b)));
  const masks = layout
    .digitsAlong(dim)
    .flatMap(laneMasks)
    .filter((mask) => !ofQuads || mask >= QUAD);
  if (source.type.element === i32 && 2 ** masks.length === LANES)
    return lookup(
      totals.map((value) => t.create(ptx.ReduxOp, { value, kind }).result),
      reduced,
    );
  for (const mask of masks) totals = totals.map((total) => combine(t, kind, total, exchange(t, total, mask)));
  return lookup(totals, reduced);
}

export function requireOneWarp(t: ThreadBuilder, source: Value, dim: number): void {
  if (
    layoutOf(source.type)
      .digitsAlong(dim)
      .some(({ input }) => input === "warp")
  ) {
    t.fail(
      `axis ${dim} is split over warps; run tile-infer-layouts and tile-expand-exchanges before lowering to threads`,
    );
  }
}

const lowerReduce = threadPattern(ReduceOp, ({ kind, source, dim, result }, t) => {
  if (kind === "argmax" || kind === "argmin")
    return t.fail(`run tile-expand before lowering ${kind} to threads`);
  requireOneWarp(t, source, dim);
  return assemble(t, result.type, reduceInWarps(t, kind, source, dim));
});

const lowerPartialReduce = threadPattern(PartialReduceOp, ({ kind, source, dim, result }, t) => {
  const totals = reduceInWarps(t, kind, source, dim);
  return assemble(t, result.type, (offset) => totals(offset.toSpliced(dim, 1)));
});

/**
 * Takes the axis's digits from the least significant up. After each, every element knows its prefix within
 * its block so far and that block's total; the next digit adds the totals of the blocks before it.
 * Padding lies beyond every real element, so it reaches no real prefix.
 */
const lowerScan = threadPattern(ScanOp, ({ kind, source, dim, reverse, result }, t) => {
  if (reverse) return t.fail("run tile-expand before lowering a backward scan to threads");
  requireOneWarp(t, source, dim);
  const layout = layoutOf(source.type);
  let prefixes = t.registers(source);
  let totals = prefixes;
  for (const digit of layout.digitsAlong(dim)) {
    for (const mask of laneMasks(digit)) {
      const isLater = t.compare("ne", t.binary(arith.AndIOp, t.i32(t.lane), mask), 0);
      const others = totals.map((total) => exchange(t, total, mask));
      prefixes = prefixes.map((prefix, i) => t.select(isLater, combine(t, kind, others[i], prefix), prefix));
      totals = totals.map((total, i) => combine(t, kind, total, others[i]));
    }
    if (digit.input !== "register") continue;
    const { place, size } = digit;
    const position = (register: number): number => Math.floor(register / place) % size;
    const running = [...totals];
    for (const register of running.keys()) {
      if (position(register) > 0)
        running[register] = combine(t, kind, running[register - place], totals[register]);
    }
    prefixes = prefixes.map((prefix, register) =>
      position(register) > 0 ? combine(t, kind, running[register - place], prefix) : prefix,
    );
    totals = running.map((_, register) => running[register + (size - 1 - position(register)) * place]);
  }
  return t.tensor(prefixes, result.type);
});

const lowerExtract = threadPattern(ExtractOp, ({ source, indices }, t) =>
  indices.length === 0
    ? t.registers(source)[0]
    : t.fail("run tile-expand-exchanges before lowering to threads"),
);

export const reductionPatterns = [lowerExtract, lowerReduce, lowerPartialReduce, lowerScan];
