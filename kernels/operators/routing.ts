/**
 * Moves tokens to and from their experts. Each token has `choices` experts, and each such pair gets a slot: a row of a
 * matrix that is sorted by expert. A pair whose expert does not exist gets the slot -1, and counts for nothing.
 */
import * as t from "../../frontend/index.ts";
import { count, elementTypes, flag, halfType, warps } from "../definition.ts";
import { defineOperator } from "./operator.ts";
import { demand, dense } from "./signature.ts";

/** Each warp scans one row of this tile of pairs. */
const SORTED_TILE = [8, 256];
const PAIRS_AT_ONCE = SORTED_TILE[0] * SORTED_TILE[1];

export const moeSort = defineOperator({
  name: "moe_sort",
  summary:
    "Sorts the pairs by expert, stably. It gives each pair's slot, each slot's token, and where each expert's slots end.",
  parameters: {},
  settings: {},
  signature: () => ({
    experts: dense(["pairs"], t.i32),
    slots: dense(["pairs"], t.i32),
    sources: dense(["pairs"], t.i32),
    ends: dense(["groups"], t.i32),
    choices: t.i32,
  }),
  variants: () => [{}],
  cost: () => 0,
  body(_, { tensors: { experts, slots, sources, ends }, sizes: { pairs, groups }, scalars: { choices } }) {
    demand(choices.gt(0), "argument 'choices' must be positive");
    t.grid({ to: [groups], warps: SORTED_TILE[0] }, (group) => {
      const expert = group.to(t.i32);
      const range = { to: pairs, step: PAIRS_AT_ONCE };
      const read = (first: t.Expr): t.State<"pair" | "chosen"> => {
        const pair = t.iota(SORTED_TILE, 0).fma(SORTED_TILE[1], t.iota(SORTED_TILE, 1, first));
        return { pair, chosen: pair.lt(pairs.to(t.i32)).select(experts.indexed(pair).load(), -1) };
      };
      const { earlier } = t.loop(
        { ...range, carry: { earlier: t.zeros(SORTED_TILE, t.i32) } },
        (first, { earlier }) => ({
          earlier: earlier.add(read(first).chosen.unsigned("lt", expert).to(t.i32)),
        }),
      );
      const { next } = t.loop({ ...range, carry: { next: earlier.reduce("add") } }, (first, { next }) => {
        const { pair, chosen } = read(first);
        const isOwn = chosen.eq(expert);
        const inRows = isOwn.to(t.i32).reduce("add", 1);
        const before = inRows.scan("add", 0).sub(inRows).add(next.sub(1));
        const slot = isOwn.to(t.i32).scan("add", 1).add(before.broadcast(1, SORTED_TILE[1]));
        const isStray = chosen.unsigned("ge", groups.to(t.i32)).and(expert.eq(0));
        slots.indexed(pair).where(isOwn.or(isStray)).store(isOwn.select(slot, -1));
        sources.indexed(slot).where(isOwn).store(pair.div(choices));
        return { next: next.add(inRows.reduce("add")) };
      });
      ends.at(group).set(next);
    });
  },
});

const settings = { tileColumns: count(1024, "columns in a step"), warps: warps(4) };
const parameters = { type: halfType, weighted: flag(false, "each pair has a weight") };
const perPair = ["tokens", "choices"];

export const moeCombine = defineOperator({
  name: "moe_combine",
  summary: "Y[token] = the sum over its pairs of weight * sorted[slot], in a fixed order.",
  parameters,
  settings,
  signature: (p) => ({
    sorted: dense(["pairs", "width"], elementTypes[p.type]),
    slots: dense(perPair, t.i32, 4),
    weights: p.weighted && dense(perPair, t.f32, 4),
    Y: dense(["tokens", "width"], elementTypes[p.type]),
  }),
  variants: () => [{}],
  cost: () => 0,
  body(p, { tensors: { sorted, slots, weights, Y }, sizes: { tokens, choices, width } }) {
    t.grid({ to: [width, tokens], step: [p.tileColumns, 1], warps: p.warps }, (column, token) => {
      const { total } = t.loop(
        { to: choices, carry: { total: t.zeros([p.tileColumns], t.f32) } },
        (choice, { total }) => {
          const row = sorted.at(slots.at(token, choice).get(), column).load([p.tileColumns]).to(t.f32);
          return { total: row.fma(p.weighted ? weights.at(token, choice).get() : 1, total) };
        },
      );
      Y.at(token, column).store(total);
    });
  },
});

export const moeSpread = defineOperator({
  name: "moe_spread",
  summary:
    "spread[slot] = weight * X[token] for each pair. With weights it is moe_combine's backward pass, and gives " +
    "dWeights too: the dot product of X[token] and sorted[slot].",
  parameters,
  settings,
  signature(p) {
    const matrix = dense(["pairs", "width"], elementTypes[p.type]);
    const weights = p.weighted && dense(perPair, t.f32, 4);
    const X = dense(["tokens", "width"], elementTypes[p.type]);
    return {
      X,
      slots: dense(perPair, t.i32, 4),
      spread: matrix,
      weights,
      sorted: p.weighted && matrix,
      dWeights: weights,
    };
  },
  variants: () => [{}],
  cost: () => 0,
  body(p, { tensors: { X, slots, spread, weights, sorted, dWeights }, sizes: { tokens, choices, width } }) {
    const shape = [p.tileColumns];
    t.grid({ to: [choices, tokens], warps: p.warps }, (choice, token) => {
      const slot = slots.at(token, choice).get();
      const columns = { to: width, step: p.tileColumns };
      if (!p.weighted) {
        t.loop(columns, (column) => spread.at(slot, column).store(X.at(token, column).load(shape)));
        return;
      }
      const weight = weights.at(token, choice).get();
      const { dot } = t.loop({ ...columns, carry: { dot: t.zeros(shape, t.f32) } }, (column, { dot }) => {
        const x = X.at(token, column).load(shape).to(t.f32);
        const next = x.fma(sorted.at(slot, column).load(shape).to(t.f32), dot);
        spread.at(slot, column).store(x.mul(weight));
        return { dot: next };
      });
      dWeights.at(token, choice).set(dot.reduce("add"));
    });
  },
});
