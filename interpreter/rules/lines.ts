/** Sorts, gathers and combiners along one axis of a tensor. */

import type { Scalar } from "../../dialects/arith/scalars.ts";
import * as tile from "../../dialects/tile/index.ts";
import type { Block, TensorType, Value } from "../../ir/index.ts";
import { type Agent, defineRule } from "../agent.ts";
import { elementAt, tensorOf } from "../poison.ts";
import type { Task } from "../scheduling.ts";
import { type RuntimeValue, Tile } from "../values.ts";
import { linesOf } from "./tensors.ts";

type Tensor = Value<TensorType>;

function readLines(agent: Agent, tensor: Tensor, dim: number): Scalar[][] {
  const { elements } = agent.tile(tensor);
  const { starts, stride, length } = linesOf(tensor, dim);
  return Array.from(starts, (start) => Array.from({ length }, (_, i) => elements[start + i * stride]));
}

function fromLines(result: Tensor, dim: number, element: (line: number, i: number) => Scalar): Tile {
  const { starts, stride, length } = linesOf(result, dim);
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

/** At each row-major position, the combiner's results so far. Poison goes through the combiner. */
function* scanLines(
  agent: Agent,
  view: { sources: readonly Tensor[]; dim: number; body: Block; reverse?: boolean },
): Task<RuntimeValue[][]> {
  const tensors = view.sources.map((source) => agent.get(source));
  const { starts, stride, length } = linesOf(view.sources[0], view.dim, view.reverse);
  const scanned = Array<RuntimeValue[]>(starts.length * length);
  // The combiner's ops stand for work that all lines do side by side.
  const clock = { steps: 0 };
  const combiner = agent.fork({ clock });
  for (const start of starts) {
    for (let i = 0, at = start; i < length; i++, at += stride) {
      const given = tensors.map((tensor) => elementAt(tensor, at));
      clock.steps = 0;
      scanned[at] = i === 0 ? given : yield* combiner.run(view.body, [...scanned[at - stride], ...given]);
    }
  }
  return scanned;
}

defineRule(tile.CustomScanOp, function* (view, agent) {
  const scanned = yield* scanLines(agent, view);
  return view.results.map(({ type }, which) => tensorOf(type, (at) => scanned[at][which]));
});

defineRule(tile.CustomReduceOp, function* (view, agent) {
  const scanned = yield* scanLines(agent, view);
  const ends = linesOf(view.sources[0], view.dim, true).starts;
  return view.results.map(({ type }, which) => tensorOf(type, (line) => scanned[ends[line]][which]));
});
