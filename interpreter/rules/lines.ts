/** Sorts, gathers and combiners along one axis of a tensor. */

import type { Scalar } from "../../dialects/arith/scalars.ts";
import * as tile from "../../dialects/tile/index.ts";
import type { Block, TensorType, Value } from "../../ir/index.ts";
import { type Agent, defineRule } from "../agent.ts";
import type { Task } from "../scheduling.ts";
import { Tile } from "../values.ts";
import { linesOf } from "./tensors.ts";

type Tensor = Value<TensorType>;

function readLines(agent: Agent, tensor: Tensor, dim: number, reverse = false): Scalar[][] {
  const { elements } = agent.tile(tensor);
  const { starts, stride, length } = linesOf(tensor, dim, reverse);
  return Array.from(starts, (start) => Array.from({ length }, (_, i) => elements[start + i * stride]));
}

function fromLines(
  result: Tensor,
  dim: number,
  element: (line: number, i: number) => Scalar,
  reverse = false,
): Tile {
  const { starts, stride, length } = linesOf(result, dim, reverse);
  const made = Tile.zeros(result.type);
  for (const [line, start] of starts.entries()) {
    for (let i = 0; i < length; i++) made.elements[start + i * stride] = element(line, i);
  }
  return made;
}

function compare(a: Scalar, b: Scalar): number {
  const tieBreak = (value: Scalar): number => (Number.isNaN(value) ? 1 : Object.is(value, -0) ? -1 : 0);
  return a < b ? -1 : a > b ? 1 : tieBreak(a) - tieBreak(b);
}

/** The sorted elements and their positions, for each result that is asked for. */
function sortLines(
  agent: Agent,
  source: Tensor,
  dim: number,
  descending: boolean,
  results: { values?: Tensor; positions?: Tensor },
): Tile[] {
  const lines = readLines(agent, source, dim);
  const orders = lines.map((line) =>
    [...line.keys()].sort((a, b) => compare(line[a], line[b]) * (descending ? -1 : 1)),
  );
  return [
    results.values && fromLines(results.values, dim, (line, i) => lines[line][orders[line][i]]),
    results.positions && fromLines(results.positions, dim, (line, i) => BigInt(orders[line][i])),
  ].filter((made) => made !== undefined);
}

defineRule(tile.SortOp, ({ source, dim, descending, result }, agent) =>
  sortLines(agent, source, dim, descending, { values: result }),
);
defineRule(tile.ArgsortOp, ({ source, dim, descending, result }, agent) =>
  sortLines(agent, source, dim, descending, { positions: result }),
);
defineRule(tile.TopKOp, (view, agent) => sortLines(agent, view.source, view.dim, !view.smallest, view));

defineRule(tile.CompareExchangeOp, ({ keys, dim, masks, results }, agent) => {
  const words = keys.map((key) => readLines(agent, key, dim));
  const lines = words[0].map((line, at) => line.map((_, i) => words.map((word) => word[at][i])));
  for (const line of lines) {
    for (const mask of masks) {
      for (const i of line.keys()) {
        const partner = i ^ mask;
        const order =
          partner > i && line[partner]?.map((word, at) => compare(word, line[i][at])).find(Boolean);
        if (order === -1) [line[i], line[partner]] = [line[partner], line[i]];
      }
    }
  }
  return results.map((result, word) => fromLines(result, dim, (line, i) => lines[line][i][word]));
});

defineRule(tile.TakeOp, ({ source, indices, dim, result }, agent) => {
  const [lines, places] = [source, indices].map((tensor) => readLines(agent, tensor, dim));
  const [zero] = Tile.zeros({ shape: [], element: result.type.element }).elements;
  return [fromLines(result, dim, (line, i) => lines[line][Number(places[line][i])] ?? zero)];
});

/** For each line and each position, the combiner's results so far. */
function* scanLines(
  agent: Agent,
  view: { sources: readonly Tensor[]; dim: number; body: Block; reverse?: boolean },
): Task<Scalar[][][]> {
  const tensors = view.sources.map((source) => readLines(agent, source, view.dim, view.reverse));
  const lines = tensors[0].map((line, at) => line.map((_, i) => tensors.map((tensor) => tensor[at][i])));
  // The combiner's ops stand for work that all lines do side by side.
  const clock = { steps: 0 };
  const combiner = agent.fork({ clock });
  for (const line of lines) {
    for (let i = 1; i < line.length; i++) {
      clock.steps = 0;
      line[i] = (yield* combiner.run(view.body, [...line[i - 1], ...line[i]])).filter(
        (value) => typeof value !== "object",
      );
    }
  }
  return lines;
}

defineRule(tile.CustomScanOp, function* (view, agent) {
  const lines = yield* scanLines(agent, view);
  return view.results.map((result, which) =>
    fromLines(result, view.dim, (line, i) => lines[line][i][which], view.reverse),
  );
});

defineRule(tile.CustomReduceOp, function* (view, agent) {
  const lines = yield* scanLines(agent, view);
  return view.results.map(({ type }, which) =>
    Tile.generate(type, (line) => lines[line][lines[line].length - 1][which]),
  );
});
