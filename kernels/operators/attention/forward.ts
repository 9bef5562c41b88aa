import * as t from "../../../frontend/index.ts";
import { elementTypes } from "../../definition.ts";
import { absorb, LOWEST_F32, masked, normalized, startRunning } from "../../online-softmax.ts";
import { unclustered } from "../matrix-tiles.ts";
import { defineOperator } from "../operator.ts";
import { attentionWork } from "./cost.ts";
import {
  attentionOptions,
  attentionParameters,
  attentionSettings,
  attentionTensors,
  checkHeads,
  forEachTile,
  headGroup,
  scoring,
  tileWidths,
} from "./problem.ts";

export const attentionForward = defineOperator({
  name: "attention_forward",
  summary:
    "O = softmax(Q * K^T * scale) * V on [batch, heads, length, dim] tensors, and each query's logSumExp of its " +
    "scores. A query that sees no key gives zeros.",
  parameters: attentionParameters,
  settings: attentionSettings,
  check: checkHeads,
  signature: (p) => ({ ...attentionTensors(p), ...attentionOptions(p) }),
  relative: ({ type, dim, causal, valueDim, window, softcap, packed }) =>
    (valueDim || dim) === dim &&
    !window &&
    !softcap &&
    !packed && { kernel: "attention", parameters: { type, dim, causal } },

  variants(p, chip) {
    const width = Math.max(...tileWidths(p));
    if (p.type === "f32") return [{ tileM: 32, tileN: width > 128 ? 16 : 32, warps: 4 }];
    const short = { tileM: 64, tileN: 64, warps: 4, stages: 2, pins: unclustered(chip) };
    if (width > 128) return chip.isRoomy ? [{ tileN: 64 }, short] : [{ ...short, tileN: 32 }];
    if (!chip.isRoomy) return [{ tileN: 64 }, short];
    return [{}, ...(width <= 64 && chip.has("wgmma") ? [{ tileM: 192, warps: 12 }] : []), short];
  },

  cost(p, chip) {
    const [keyWidth, valueWidth] = tileWidths(p);
    return chip.time(
      attentionWork(p, chip, "queries", "heads", [
        { m: p.tileM, n: p.tileN, k: keyWidth },
        { m: p.tileM, n: valueWidth, k: p.tileN, fromRegisters: true },
      ]),
    );
  },

  body(p, call) {
    const { Q, K, V, O, logSumExp } = call.tensors;
    const { tileM, tileN } = p;
    const [keyWidth, valueWidth] = tileWidths(p);
    const element = elementTypes[p.type];
    const block = [tileM, tileN];
    const group = headGroup(call);
    const { factor, scores } = scoring(p, call);
    const grid = {
      side: "queries",
      rows: tileM,
      heads: call.sizes.heads,
      warps: p.warps,
      attributes: call.attributes,
    } as const;

    forEachTile(p, call, grid, (sequence, head, m) => {
      const { lowest, highest, keys } = sequence;
      const keyHead = head.div(group);
      const q = t.shared([tileM, keyWidth], element);
      const k = t.shared([tileN, keyWidth], element);
      const v = t.shared([tileN, valueWidth], element);
      t.copy(sequence.rows(Q, "queries", head, m), q);

      const from = lowest && m.add(lowest).max(0).div(tileN).mul(tileN);
      const to = highest ? m.add(tileM).add(highest).min(keys.length) : keys.length;
      const start = startRunning(tileM, valueWidth);
      const maySeeNothingAtFirst = p.window || (p.causal && p.alignEnds);
      const carry = maySeeNothingAtFirst ? { ...start, peak: t.full([tileM], t.f32, LOWEST_F32) } : start;
      const finished = t.loop({ from, to, step: tileN, stages: p.stages, carry }, (n, running) => {
        t.copy(sequence.rows(K, "keys", keyHead, n), k);
        t.copy(sequence.rows(V, "keys", keyHead, n), v);
        const raw = t.gemm(q, k, t.zeros(block, t.f32), { transposeB: true });
        return absorb(running, masked(scores(raw), factor, sequence.visible(block, 1, m, n)), v);
      });
      sequence.store(O, "queries", head, m, normalized(finished));
      sequence.store(
        logSumExp,
        "queries",
        head,
        m,
        finished.peak.add(finished.norm.log2("afn")).mul(Math.LN2),
      );
    });
  },
});
