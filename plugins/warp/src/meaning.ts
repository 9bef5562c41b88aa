/** What the ops compute, for `tile-run --device=interp` and `--check`. */

import { interpreterRule, Tile, wholeWindow } from "tile-opt/interpreter";
import { binsOf, HistogramOp, SoftmaxOp } from "./dialect.ts";

const softmax = interpreterRule(SoftmaxOp, ({ source }, agent) => {
  const { shape, elements } = agent.tile(source);
  const [rows, columns] = shape;
  const result = Array.from({ length: rows }, (_, row) => {
    const scores = Array.from({ length: columns }, (_, i) => Number(elements[row * columns + i]));
    const largest = Math.max(...scores);
    const weights = scores.map((score) => Math.exp(score - largest));
    const sum = weights.reduce((a, b) => a + b);
    return weights.map((weight) => Math.fround(weight / sum));
  }).flat();
  return [Tile.generate(source.type, (i) => result[i])];
});

const histogram = interpreterRule(HistogramOp, ({ keys, bins }, agent) => {
  const window = wholeWindow(agent, binsOf(bins));
  const counts = Array.from(window.read(), BigInt);
  for (const key of Array.from(agent.tile(keys).elements, Number))
    if (key >= 0 && key < counts.length) counts[key] = BigInt.asIntN(32, counts[key] + 1n);
  window.write(counts);
});

export const interpreterRules = [softmax, histogram];
