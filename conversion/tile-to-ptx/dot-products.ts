/**
 * Sums products of 16-bit factors with `mma.sync`. Quad g of a warp holds rows g and g + 8 of A, and column g of B.
 * So a thread's own factors go in as they are, and its quad's two sums come out on the diagonals of D:
 *
 *   D[g][g] = the sum of a * b over quad g      D[g + 8][g] = the same for a second line with the same b
 */

import { QUAD } from "../../analysis/instructions/quad-sums.ts";
import * as arith from "../../dialects/arith/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { bf16, f16, f32, type Value } from "../../ir/index.ts";
import { dotProductPin } from "../../transforms/schedule/loops/pins.ts";
import type { ThreadBuilder } from "../thread/index.ts";
import { shuffle } from "../thread/warp.ts";

/** A line's 16-bit factors. */
type Factors = readonly [left: readonly Value[], right: readonly Value[]];

function factorsOf(t: ThreadBuilder, line: readonly Value[]): Factors | undefined {
  const [left, right]: Value[][] = [[], []];
  for (const term of line) {
    const product = t.builder.producer(term, arith.MulFOp);
    if (!product || !dotProductPin.of(product.op)) return undefined;
    const [a, b] = [product.lhs, product.rhs].map((it) => t.builder.producer(it, arith.ExtFOp)?.source);
    if (!a || a.type !== b?.type || (a.type !== f16 && a.type !== bf16)) return undefined;
    left.push(a);
    right.push(b);
  }
  return [left, right];
}

const keyOf = (factors: readonly Value[]): string => factors.map(({ id }) => id).join();

/** The sums of one or two lines of `rows` times `column`, in each lane of the quad. */
function multiply(t: ThreadBuilder, rows: readonly (readonly Value[])[], column: readonly Value[]): Value[] {
  const type = column[0].type === f16 ? "f16" : "bf16";
  const [upper, lower = upper] = rows.map((row) => t.packAll(row));
  const b = t.packAll(column);
  let d: readonly Value[] = new Array<Value>(4).fill(t.constant(0, f32));
  for (let i = 0; i < b.length; i += 2) {
    const a = [upper[i], lower[i], upper[i + 1], lower[i + 1]];
    d = t.create(ptx.MmaOp, {
      a,
      b: b.slice(i, i + 2),
      c: d,
      k: 16,
      aType: type,
      bType: type,
      dType: "f32",
    }).d;
  }
  // Each lane of a quad has two neighbouring columns.
  const quad = t.div(t.lane, QUAD);
  const [holder, isOdd] = [t.i32(quad.times(QUAD).plus(t.div(quad, 2))), t.equal(t.rem(quad, 2), 1)];
  return rows.map((_, row) => shuffle(t, t.select(isOdd, d[2 * row + 1], d[2 * row]), "idx", holder));
}

/** Each line's sum over a quad, if all its terms are products with `tile.dot_product`. */
export function sumOverQuads(t: ThreadBuilder, lines: readonly (readonly Value[])[]): Value[] | undefined {
  const factors: Factors[] = [];
  for (const line of lines) {
    const found = factorsOf(t, line);
    if (!found) return undefined;
    factors.push(found);
  }
  const [lefts, rights] = [0, 1].map((side) => new Set(factors.map((both) => keyOf(both[side]))).size);
  const shared = lefts < rights ? 0 : 1;
  const sums = new Array<Value>(lines.length);
  for (const [line, both] of factors.entries()) {
    if (sums[line]) continue;
    const key = keyOf(both[shared]);
    const partner = factors.findIndex((other, i) => i > line && keyOf(other[shared]) === key);
    const pair = partner < 0 ? [line] : [line, partner];
    const rows = pair.map((i) => factors[i][1 - shared]);
    for (const [row, sum] of multiply(t, rows, both[shared]).entries()) sums[pair[row]] = sum;
  }
  return sums;
}
