/**
 * The gated delta rule, S = exp(g) * S; S += beta * k * (v - S^T k)^T; o = scale * S^T q, in chunks of tokens. The first
 * grid solves each chunk's triangular system, the second passes the state from chunk to chunk, and the third gives
 * the outputs.
 */
import * as t from "../../frontend/index.ts";
import { alignUp } from "../../numerics/integers.ts";
import { count, elementTypes, flag, halfType } from "../definition.ts";
import { headGroup } from "./attention/problem.ts";
import { defineOperator } from "./operator.ts";
import { dense, strided } from "./signature.ts";

const CHUNK = 64;
const SQUARE = [CHUNK, CHUNK];
/** The columns of the state that one CTA carries. */
const STATE_COLUMNS = 64;

const byRow = (values: t.Expr, columns = CHUNK): t.Expr => values.broadcast(1, columns);
const byColumn = (values: t.Expr): t.Expr => values.broadcast(0, CHUNK);
const product = (
  a: t.Region | t.Expr,
  b: t.Region | t.Expr,
  shape: number[],
  options?: t.GemmOptions,
): t.Expr => t.gemm(a, b, t.zeros(shape, t.f32), options);

/** How much is left at token i of what token j wrote. Above the diagonal it may overflow. */
const decays = (logs: t.Expr): t.Expr => byRow(logs).sub(byColumn(logs)).exp("afn");

/** (I + L)^-1 for the part L of `lower` below the diagonal: the inverses of diagonal blocks, which double in size. */
function inverseOfUnitLower(lower: t.Expr): t.Expr {
  const [row, column] = [t.iota(SQUARE, 0), t.iota(SQUARE, 1)];
  const negated = row.gt(column).select(lower.neg(), 0);
  const inOneBlock = (bits: number): t.Expr => row.shr(bits).eq(column.shr(bits));
  let inverse = row.eq(column).select(1, inOneBlock(1).select(negated, 0));
  for (let bits = 2; 2 ** bits <= CHUNK; bits++) {
    const corners = inOneBlock(bits)
      .and(inOneBlock(bits - 1).not())
      .select(negated, 0);
    inverse = t.gemm(product(inverse, corners, SQUARE, { precision: "tf32" }), inverse, inverse, {
      precision: "tf32",
    });
  }
  return inverse;
}

export const gatedDeltaRule = defineOperator({
  name: "gated_delta_rule",
  summary:
    "Q, K, V and O are [batch, length, heads, dim], where Q and K may have fewer heads. G holds the logarithms of " +
    "the decays. States are [batch, heads, dim, valueDim].",
  parameters: {
    type: halfType,
    dim: count(128, "the extent of a head of Q and K"),
    valueDim: count(128, "that of V and O"),
    initial: flag(false, "start from initialState, and not from zero"),
  },
  settings: {},
  check: ({ dim, valueDim }) =>
    dim % 8 === 0 && valueDim % 8 === 0 && dim <= 128 && valueDim <= 256
      ? undefined
      : "dim and valueDim must be multiples of 8, up to 128 and 256",
  signature(p) {
    const element = elementTypes[p.type];
    const keys = strided(["batch", "length", "keyHeads", p.dim], element);
    const values = strided(["batch", "length", "heads", p.valueDim], element);
    const gates = dense(["batch", "length", "heads"], t.f32, 4);
    const state = dense(["batch", "heads", p.dim, p.valueDim], t.f32);
    return {
      Q: keys,
      K: keys,
      V: values,
      G: gates,
      beta: gates,
      initialState: p.initial && state,
      O: values,
      finalState: state,
      scale: t.f32,
    };
  },
  variants: () => [{}],
  cost: () => 0,

  body(p, call) {
    const { Q, K, V, G, beta, initialState, O, finalState } = call.tensors;
    const { batch, length, heads } = call.sizes;
    const element = elementTypes[p.type];
    const [keyWidth, valueWidth] = [alignUp(p.dim, 64), alignUp(p.valueDim, 64)];
    const group = headGroup(call);
    const chunks = length.ceilDiv(CHUNK);
    const perToken = [batch, heads, chunks.mul(CHUNK)];
    const solvedKeys = t.workspace([...perToken, keyWidth], element);
    const [solvedValues, updates] = [0, 1].map(() => t.workspace([...perToken, valueWidth], element));
    const logDecays = t.workspace(perToken, t.f32);
    const states = t.workspace([batch, heads, chunks, keyWidth, valueWidth], element);
    const eachChunk = { to: [length, heads, batch], step: [CHUNK, 1, 1], warps: valueWidth > 128 ? 8 : 4 };
    function chunkOf(tensor: t.Buffer, width: number, b: t.Expr, first: t.Expr, head: t.Expr): t.Buffer {
      const tile = t.shared([CHUNK, width], element);
      t.copy(tensor.at(b, first, head, 0).sized(1, CHUNK, 1, width), tile);
      return tile;
    }

    t.grid(eachChunk, (first, h, b) => {
      const [gates, strengths] = [G, beta].map((tensor) =>
        tensor.at(b, first, h).sized(1, CHUNK, 1).load([CHUNK]),
      );
      const logs = gates.scan("add", 0);
      logDecays.at(b, h, first).store(logs);
      const [k, v] = [chunkOf(K, keyWidth, b, first, h.div(group)), chunkOf(V, valueWidth, b, first, h)];
      const overlaps = product(k, k, SQUARE, { transposeB: true }).mul(byRow(strengths)).mul(decays(logs));
      const solution = inverseOfUnitLower(overlaps).mul(byColumn(strengths));
      solvedValues.at(b, h, first, 0).store(product(solution.to(element), v, [CHUNK, valueWidth]));
      const decayed = solution.mul(byColumn(logs.exp("afn")));
      solvedKeys.at(b, h, first, 0).store(product(decayed.to(element), k, [CHUNK, keyWidth]));
    });

    t.grid({ to: [valueWidth, heads, batch], step: [STATE_COLUMNS, 1, 1], warps: 4 }, (column, h, b) => {
      const shape = [keyWidth, STATE_COLUMNS];
      const carry = {
        state: p.initial ? initialState.at(b, h, 0, column).load(shape) : t.zeros(shape, t.f32),
      };
      const { state } = t.loop({ to: length, step: CHUNK, carry }, (first, { state }) => {
        const k = chunkOf(K, keyWidth, b, first, h.div(group));
        const solved = t.shared([CHUNK, keyWidth], element);
        t.copy(solvedKeys.at(b, h, first, 0), solved);
        const rounded = state.to(element);
        states.at(b, h, first.div(CHUNK), 0, column).store(rounded);
        const wanted = solvedValues.at(b, h, first, column).load([CHUNK, STATE_COLUMNS]).to(t.f32);
        const update = wanted.sub(product(solved, rounded, [CHUNK, STATE_COLUMNS]));
        updates.at(b, h, first, column).store(update);
        const logs = logDecays.at(b, h, first).load([CHUNK]);
        const last = logDecays.at(b, h, first.add(CHUNK - 1)).get();
        const surviving = update.mul(byRow(logs.neg().add(last).exp("afn"), STATE_COLUMNS));
        return { state: t.gemm(k, surviving.to(element), state.mul(last.exp("afn")), { transposeA: true }) };
      });
      finalState.at(b, h, 0, column).store(state);
    });

    t.grid(eachChunk, (first, h, b) => {
      const [q, k] = [Q, K].map((tensor) => chunkOf(tensor, keyWidth, b, first, h.div(group)));
      const logs = logDecays.at(b, h, first).load([CHUNK]);
      const state = states.at(b, h, first.div(CHUNK), 0, 0).load([keyWidth, valueWidth]);
      const carried = product(q, state, [CHUNK, valueWidth]).mul(byRow(logs.exp("afn"), valueWidth));
      const scores = product(q, k, SQUARE, { transposeB: true }).mul(decays(logs));
      const weights = t.iota(SQUARE, 0).ge(t.iota(SQUARE, 1)).select(scores, 0);
      const total = t.gemm(
        weights.to(element),
        updates.at(b, h, first, 0).load([CHUNK, valueWidth]),
        carried,
      );
      O.at(b, first, h, 0).sized(1, CHUNK, 1, valueWidth).store(total.mul(call.scalars.scale));
    });
  },
});
