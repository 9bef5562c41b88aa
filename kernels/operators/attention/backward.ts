/**
 * Three grids. The first works out each query's statistics, the second holds a tile of keys and loops over the
 * queries that see it, and the third converts the sums for dQ, which the second adds up atomically.
 */
import * as t from "../../../frontend/index.ts";
import { elementTypes, flag } from "../../definition.ts";
import { defineOperator } from "../operator.ts";
import { demand } from "../signature.ts";
import { attentionTime } from "./cost.ts";
import {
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
  tileWidths,
} from "./problem.ts";

export const attentionBackward = defineOperator({
  name: "attention_backward",
  summary: "The gradients of attention_forward's Q, K and V. The last bits of dQ differ from run to run.",
  parameters: { ...attentionParameters, grouped: flag(false, "K and V may have fewer heads than Q") },
  settings: { ...attentionSettings, tileM: { ...attentionSettings.tileM, default: 64 } },
  check: checkHeads,
  signature(p) {
    const tensors = attentionTensors(p);
    const { Q, K, V, O } = tensors;
    return { ...tensors, dO: O, dQ: Q, dK: K, dV: V, ...attentionOptions(p) };
  },

  variants(p, chip) {
    const width = Math.max(...tileWidths(p));
    if (p.type === "f32") return [{ tileM: 16, tileN: width > 128 ? 16 : 32, warps: 8 }];
    if (width > 128) return [chip.isRoomy ? { tileN: 64 } : { tileM: 32, tileN: 32 }];
    if (!chip.has("wgmma") && !chip.has("tcgen05")) return [{ tileN: width > 64 ? 64 : 128 }];
    return [{ tileM: width > 64 ? 64 : 128 }, { tileN: 64, warps: 4 }];
  },

  cost(p, chip) {
    const [keyWidth, valueWidth] = tileWidths(p);
    const { tileM, tileN } = p;
    return attentionTime(p, chip, "keys", [
      { m: tileN, n: tileM, k: keyWidth + valueWidth },
      { m: tileN, n: keyWidth + valueWidth, k: tileM, fromRegisters: true },
      { m: tileM, n: keyWidth, k: tileN },
    ]);
  },

  body(p, call) {
    const { Q, K, V, O, logSumExp, dO, dQ, dK, dV } = call.tensors;
    const { batch, heads, keyHeads, queries, offsets } = call.sizes;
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
      heads: keyHeads,
      warps: p.warps,
      attributes: call.attributes,
    } as const;
    forEachTile(p, call, overKeys, (sequence, keyHead, n) => {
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
          const dCapped = weights.mul(dWeights.sub(delta));
          const dScores = (p.softcap ? dCapped.mul(score.neg().fma(score, 1)) : dCapped).to(element);
          const next = { dv: t.gemm(weights.to(element), gradient, dv), dk: t.gemm(dScores, q, dk) };
          const turned = t.shared(block, element);
          turned.store(dScores);
          const dq = t.gemm(turned, k, t.zeros([tileM, keyWidth], t.f32), { transposeA: true });
          sums.at(...slot(sequence, head, m), 0).atomicAdd(dq);
          return next;
        });
      const carry = { dk: t.zeros([tileN, keyWidth], t.f32), dv: t.zeros([tileN, valueWidth], t.f32) };
      const { dk, dv } = p.grouped
        ? t.loop({ from: keyHead.mul(group), to: keyHead.add(1).mul(group).min(heads), carry }, overHead)
        : overHead(keyHead, carry);
      sequence.store(dK, "keys", keyHead, n, dk.mul(scale));
      sequence.store(dV, "keys", keyHead, n, dv);
    });

    forEachQueryTile((sequence, head, m) => {
      const total = sums.at(...slot(sequence, head, m), 0).load([tileM, keyWidth]);
      sequence.store(dQ, "queries", head, m, total.mul(scale));
    });
  },
});
