/** One thread's code for each op. Layouts, addresses and barriers have been chosen by now. */

import { f32, type Value } from "tile-opt";
import { arith, ptx } from "tile-opt/dialects";
import { LANES, type ThreadBuilder, threadPass, threadPattern } from "tile-opt/lowering";
import { HistogramOp, SoftmaxOp } from "./dialect.ts";

type Combiner = typeof arith.AddFOp | typeof arith.MaxNumFOp;

/** Combines the thread's own values, and then those of all lanes. Every lane gets the result. */
function acrossWarp(t: ThreadBuilder, values: readonly Value[], combiner: Combiner): Value {
  let value = values.reduce((a, b) => t.binary(combiner, a, b));
  for (let distance = LANES / 2; distance >= 1; distance /= 2) {
    const other = t.create(ptx.ShflOp, { mode: "bfly", value, lane: t.constant(distance) }).result;
    value = t.binary(combiner, value, other);
  }
  return value;
}

/** exp($1 - $2). The constant is log2(e). */
const EXP_OF_DIFFERENCE = "sub.f32 $0, $1, $2; mul.f32 $0, $0, 0f3FB8AA3B; ex2.approx.ftz.f32 $0, $0;";

const lowerSoftmax = threadPattern(SoftmaxOp, ({ source, result }, t) => {
  const compute = (text: string, ...inputs: Value[]): Value =>
    t.create(ptx.AsmOp, { text, inputs, outputs: [f32] }).outputs[0];
  const perRow = source.type.shape[1] / LANES;
  const scores = t.registers(source);
  const shares: Value[] = [];
  for (let first = 0; first < scores.length; first += perRow) {
    const row = scores.slice(first, first + perRow);
    const largest = acrossWarp(t, row, arith.MaxNumFOp);
    const weights = row.map((score) => compute(EXP_OF_DIFFERENCE, score, largest));
    const scale = compute("rcp.approx.ftz.f32 $0, $1;", acrossWarp(t, weights, arith.AddFOp));
    shares.push(...weights.map((weight) => t.binary(arith.MulFOp, weight, scale)));
  }
  return t.tensor(shares, result.type);
});

const lowerHistogram = threadPattern(HistogramOp, ({ keys, bins }, t) => {
  // A layout may repeat elements over threads, and pad the tile. Each key must be counted once.
  const owned = t.ownedRegisters(keys.type);
  const [count] = bins.type.shape;
  for (const [register, key] of t.registers(keys).entries()) {
    t.create(ptx.RedOp, {
      space: "shared",
      kind: "add",
      type: "u32",
      address: t.i32(t.sharedAddress(bins, [t.int(key, count - 1)])),
      values: [t.constant(1)],
      guard: t.and(t.predicate(owned[register]), t.compare("ult", key, count)),
    });
  }
});

export const warpToPtx = threadPass({
  name: "warp-to-ptx",
  summary: "Lowers the warp dialect to shuffles, atomics and inline PTX.",
  patterns: [lowerSoftmax, lowerHistogram],
});
