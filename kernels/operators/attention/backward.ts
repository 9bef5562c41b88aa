/**
 * Three grids. The first works out each query's statistics, the second holds a tile of keys and loops over the
 * queries that see it, and the third converts the sums for dQ, which the second adds up atomically.
 */
import * as t from "../../../frontend/index.ts";
import { product } from "../../cost/formula.ts";
import type { Chip, GridWork } from "../../cost/model.ts";
import { elementTypes, flag } from "../../definition.ts";
import { type Call, defineOperator } from "../operator.ts";
import { demand } from "../signature.ts";
import { attentionWork } from "./cost.ts";
import {
  type Attention,
  attentionOptions,
  attentionParameters,
  attentionSettings,
  attentionTensors,
  checkHeads,
  forEachTile,
  headGroup,
  packedTiles,
  type Sequence,
  scoring,
  type TiledAttention,
  tileWidths,
} from "./problem.ts";

function tilings(p: Attention, chip: Chip): Partial<TiledAttention>[] {
  const width = Math.max(...tileWidths(p));
  if (p.type === "f32") return [{ tileM: 16, tileN: width > 128 ? 16 : 32, warps: 8 }];
  if (width > 128) return [chip.isRoomy ? { tileN: 64 } : { tileM: 32, tileN: 32 }];
  if (!chip.has("wgmma") && !chip.has("tcgen05")) return [{ tileN: width > 64 ? 64 : 128 }];
  // A soft cap's slopes would not fit the registers beside 128 queries.
  return [{ tileM: width > 64 || p.softcap ? 64 : 128 }, { tileN: 64, warps: 4 }];
}

/** Adds up each group's heads. */
function sumGroups(
  { sizes: { batch, keyHeads, keys } }: Call,
  group: t.Expr,
  pairs: readonly (readonly [t.Buffer, t.Buffer, number])[],
): void {
  const rows = 16;
  t.grid({ to: [keys, keyHeads, batch], step: [rows, 1, 1], warps: 4 }, (n, keyHead, b) => {
    for (const [parts, whole, width] of pairs) {
      const { total } = t.loop(
        { to: group, carry: { total: t.zeros([rows, width], t.f32) } },
        (member, { total }) => ({
          total: total.add(parts.at(b, keyHead.fma(group, member), n, 0).load([rows, width]).to(t.f32)),
        }),
      );
      whole.at(b, keyHead, n, 0).store(total);
    }
  });
}

export const attentionBackward = defineOperator({
  name: "attention_backward",
  summary: "The gradients of attention_forward's Q, K and V. The last bits of dQ differ from run to run.",
  parameters: { ...attentionParameters, grouped: flag(false, "K and V may have fewer heads than Q") },
  settings: {
    ...attentionSettings,
    tileM: { ...attentionSettings.tileM, default: 64 },
    split: flag(false, "each query head has tiles of its own, and a further grid adds up their dK and dV"),
  },
  check: (p) => (p.split && p.packed ? "packed sequences cannot be split" : checkHeads(p)),
  signature(p) {
    const tensors = attentionTensors(p);
    const { Q, K, V, O } = tensors;
    return { ...tensors, dO: O, dQ: Q, dK: K, dV: V, ...attentionOptions(p) };
  },

  variants(p, chip) {
    const [large, ...small] = tilings(p, chip);
    // A tile for each query head evens out the SMs, and gains more than its further grid costs.
    return [{ ...large, split: p.grouped && !p.packed }, ...small];
  },

  cost(p, chip) {
    const [keyWidth, valueWidth] = tileWidths(p);
    const { tileM, tileN } = p;
    const main = attentionWork(p, chip, "keys", p.split ? "heads" : "keyHeads", [
      { m: tileN, n: tileM, k: keyWidth + valueWidth },
      { m: tileN, n: keyWidth + valueWidth, k: tileM, fromRegisters: true },
      { m: tileM, n: keyWidth, k: tileN },
    ]);
    const pass = (rows: string, bytes: number): GridWork => ({
      ctas: 0,
      cycles: 0,
      dramBytes: product(p.packed ? 1 : "batch", "heads", rows, bytes),
    });
    const merge = p.split ? [pass("keys", 4 * (keyWidth + valueWidth))] : [];
    return chip.time(
      pass("queries", 4 * (keyWidth + valueWidth)),
      main,
      pass("queries", 6 * keyWidth),
      ...merge,
    );
  },

  body(p, call) {
    const { Q, K, V, O, logSumExp, dO, dQ, dK, dV } = call.tensors;
    const { batch, heads, keyHeads, queries, keys, offsets } = call.sizes;
    const { scale } = call.scalars;
    const { tileM, tileN } = p;
    const [keyWidth, valueWidth] = tileWidths(p);
    const element = elementTypes[p.type];
    const block = [tileN, tileM];
    const group = headGroup(call);
    if (!p.grouped) demand(heads.eq(keyHeads), "argument 'K' must have the heads of 'Q', unless grouped");
    const { factor, scores } = scoring(p, call);

    // In the workspaces each sequence has whole tiles to itself, so that they move by TMA.
    const padded = [
      p.packed ? 1 : batch,
      heads,
      queries
        .div(tileM)
        .add(p.packed ? offsets : 1)
        .mul(tileM),
    ];
    const [logs, deltas] = [t.workspace(padded, t.f32), t.workspace(padded, t.f32)];
    const sums = t.workspace([...padded, keyWidth], t.f32);
    const slot = ({ batch, queries, position }: Sequence, head: t.Expr, m: t.Expr): t.IndexLike[] => [
      batch,
      head,
      p.packed ? queries.start.div(tileM).add(position).fma(tileM, m) : m,
    ];
    const tiles = p.packed ? packedTiles(call, "queries", tileM) : undefined;
    const overQueries = {
      side: "queries",
      rows: tileM,
      heads,
      warps: tileM * keyWidth > 8192 ? 8 : 4,
      tiles,
    } as const;
    const forEachQueryTile: (body: Parameters<typeof forEachTile>[3]) => void = (body) =>
      forEachTile(p, call, overQueries, (sequence, head, m) =>
        p.packed
          ? t.when(m.lt(sequence.queries.length), () => body(sequence, head, m))
          : body(sequence, head, m),
      );

    forEachQueryTile((sequence, head, m) => {
      const [o, gradient] = [O, dO].map((tensor) =>
        sequence.rows(tensor, "queries", head, m).load([tileM, valueWidth]).to(t.f32),
      );
      const log = sequence.rows(logSumExp, "queries", head, m).load([tileM]);
      // A logarithm of infinity gives every key the weight zero.
      const counts = t.iota([tileM], 0, m).lt(sequence.queries.length.to(t.i32)).and(log.ne(-Infinity));
      logs.at(...slot(sequence, head, m)).store(counts.select(log.mul(Math.LOG2E), Infinity));
      deltas
        .at(...slot(sequence, head, m))
        .store(counts.select(o.mul(gradient, "contract").reduce("add", 1), 0));
      sums.at(...slot(sequence, head, m), 0).store(t.zeros([tileM, keyWidth], t.f32));
    });

    const overKeys = {
      side: "keys",
      rows: tileN,
      heads: p.split ? heads : keyHeads,
      warps: p.warps,
      attributes: call.attributes,
    } as const;
    const [keyParts, valueParts] = p.split
      ? [keyWidth, valueWidth].map((width) => t.workspace([batch, heads, keys, width], element))
      : [dK, dV];
    forEachTile(p, call, overKeys, (sequence, ownHead, n) => {
      const keyHead = p.split ? ownHead.div(group) : ownHead;
      const { lowest, highest } = sequence;
      const [k, v] = [keyWidth, valueWidth].map((width) => t.shared([tileN, width], element));
      const [q, gradient] = [keyWidth, valueWidth].map((width) => t.shared([tileM, width], element));
      t.copy(sequence.rows(K, "keys", keyHead, n), k);
      t.copy(sequence.rows(V, "keys", keyHead, n), v);
      const from = highest && n.sub(highest).max(0).div(tileM).mul(tileM);
      const to = lowest ? n.add(tileN).sub(lowest).min(sequence.queries.length) : sequence.queries.length;

      const overHead = (head: t.Expr, carry: t.State<"dk" | "dv">): t.State<"dk" | "dv"> =>
        t.loop({ from, to, step: tileM, stages: p.stages, carry }, (m, { dk, dv }) => {
          t.copy(sequence.rows(Q, "queries", head, m), q);
          t.copy(sequence.rows(dO, "queries", head, m), gradient);
          const [log, delta] = [logs, deltas].map((vector) =>
            vector
              .at(...slot(sequence, head, m))
              .load([tileM])
              .broadcast(0, tileN),
          );
          const score = scores(t.gemm(k, q, t.zeros(block, t.f32), { transposeB: true }));
          const dWeights = t.gemm(v, gradient, t.zeros(block, t.f32), { transposeB: true });
          const unmasked = score.mul(factor, "contract").sub(log, "contract").exp2("afn");
          const weights = sequence.visible(block, 0, m, n).select(unmasked, 0);
          // Worked out first, so that the scores need not stay in registers beside the weights.
          const slopes = p.softcap ? weights.mul(score.neg().fma(score, 1)) : weights;
          const dScores = slopes.mul(dWeights.sub(delta)).to(element);
          const next = { dv: t.gemm(weights.to(element), gradient, dv), dk: t.gemm(dScores, q, dk) };
          const turned = t.shared(block, element);
          turned.store(dScores);
          const dq = t.gemm(turned, k, t.zeros([tileM, keyWidth], t.f32), { transposeA: true });
          sums.at(...slot(sequence, head, m), 0).atomicAdd(dq);
          return next;
        });
      const carry = { dk: t.zeros([tileN, keyWidth], t.f32), dv: t.zeros([tileN, valueWidth], t.f32) };
      const { dk, dv } =
        p.grouped && !p.split
          ? t.loop({ from: keyHead.mul(group), to: keyHead.add(1).mul(group).min(heads), carry }, overHead)
          : overHead(ownHead, carry);
      sequence.store(keyParts, "keys", ownHead, n, dk.mul(scale));
      sequence.store(valueParts, "keys", ownHead, n, dv);
    });
    if (p.split)
      sumGroups(call, group, [
        [keyParts, dK, keyWidth],
        [valueParts, dV, valueWidth],
      ]);

    forEachQueryTile((sequence, head, m) => {
      const total = sums.at(...slot(sequence, head, m), 0).load([tileM, keyWidth]);
      sequence.store(dQ, "queries", head, m, total.mul(scale));
    });
  },
});
