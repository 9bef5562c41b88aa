/** Attention forward. K and V may have fewer heads than Q, if their number divides Q's. */
import * as t from "../frontend/index.ts";
import {
  aligned,
  count,
  defineKernel,
  elementTypes,
  flag,
  halfType,
  stages,
  type ValuesOf,
  warps,
} from "./definition.ts";
import { absorb, masked, normalized, startRunning } from "./online-softmax.ts";

const parameters = {
  type: halfType,
  dim: count(128, "the extent of a head"),
  causal: flag(false, "query i sees keys 0 to i only"),
  tileM: count(128, "queries in a block"),
  tileN: count(128, "keys in a step"),
  warps: warps(8),
  stages,
};

interface Head {
  /** The position of the block's first query in its sequence. */
  readonly m: t.Expr;
  readonly keyCount: t.Expr;
  readonly scale: t.Expr;
  readonly queries: t.Region;
  keys(n: t.Expr): t.Region;
  values(n: t.Expr): t.Region;
}

/** The output for one block of queries. */
function attend(p: ValuesOf<typeof parameters>, head: Head): t.Expr {
  const { dim, causal, tileM, tileN } = p;
  const { m, keyCount } = head;
  const element = elementTypes[p.type];
  const block = [tileM, tileN];
  const scale = head.scale.mul(Math.LOG2E);
  const q = t.shared([tileM, dim], element);
  const k = t.shared([tileN, dim], element);
  const v = t.shared([tileN, dim], element);
  t.copy(head.queries, q);

  const end = causal ? m.add(tileM).min(keyCount) : keyCount;
  // The compiler drops these comparisons from the steps in which they hide nothing.
  const visible = (n: t.Expr): t.Expr => {
    const key = t.iota(block, 1, n);
    const exists = key.lt(keyCount.to(t.i32));
    return causal ? exists.and(key.le(t.iota(block, 0, m))) : exists;
  };
  const carry = startRunning(tileM, dim);
  const finished = t.loop({ to: end, step: tileN, stages: p.stages, carry }, (n, running) => {
    t.copy(head.keys(n), k);
    t.copy(head.values(n), v);
    const raw = t.gemm(q, k, t.zeros(block, t.f32), { transposeB: true });
    return absorb(running, masked(raw, scale, visible(n)), v);
  });
  return normalized(finished);
}

/** Under a causal mask later queries have more to do, so their blocks start first. */
function firstQuery(p: ValuesOf<typeof parameters>, block: t.Expr, blocks: t.Expr): t.Expr {
  return (p.causal ? blocks.sub(1).sub(block) : block).mul(p.tileM);
}

export const attention = defineKernel({
  name: "attention",
  summary: "O = softmax(Q * K^T * scale) * V, on [batch, heads, length, dim] tensors.",
  parameters,
  build(p, name) {
    const tensor = aligned(["?", "?", "?", p.dim], elementTypes[p.type]);
    return t.kernel(
      name,
      { Q: tensor, K: tensor, V: tensor, O: tensor, scale: t.f32 },
      ({ Q, K, V, O, scale }) => {
        const [batch, heads, length] = Q.shape;
        const [, keyHeads, keyCount] = K.shape;
        const group = heads.ceilDiv(keyHeads.max(1));
        t.grid({ to: [length, heads, batch], step: [p.tileM, 1, 1], warps: p.warps }, (m, h, b) => {
          const keyHead = h.div(group);
          const keys = (n: t.Expr): t.Region => K.at(b, keyHead, n, 0);
          const values = (n: t.Expr): t.Region => V.at(b, keyHead, n, 0);
          O.at(b, h, m, 0).store(attend(p, { m, keyCount, scale, queries: Q.at(b, h, m, 0), keys, values }));
        });
      },
    );
  },
});

export const attentionVarlen = defineKernel({
  name: "attention_varlen",
  summary:
    "Attention on sequences packed into [tokens, heads, dim] tensors. Sequence b has the queries from " +
    "queryOffsets[b] up to queryOffsets[b + 1], at most maxLength of them, and its keys likewise. V must be finite.",
  parameters,
  build(p, name) {
    const tensor = aligned(["?", "?", p.dim], elementTypes[p.type]);
    const offsets = t.memref(["?"], t.i32, { align: 4 });
    const tensors = { Q: tensor, K: tensor, V: tensor, O: tensor };
    const signature = {
      ...tensors,
      queryOffsets: offsets,
      keyOffsets: offsets,
      maxLength: t.i32,
      scale: t.f32,
    };
    return t.kernel(name, signature, ({ Q, K, V, O, queryOffsets, keyOffsets, maxLength, scale }) => {
      const [, heads] = Q.shape;
      const [, keyHeads] = K.shape;
      const [bounds] = queryOffsets.shape;
      const blocks = maxLength.to(t.index).ceilDiv(p.tileM);
      const group = heads.ceilDiv(keyHeads.max(1));
      t.grid({ to: [blocks, heads, bounds.sub(1)], warps: p.warps }, (block, h, b) => {
        const span = (table: t.Buffer): t.Expr[] => [b, b.add(1)].map((at) => table.at(at).get().to(t.index));
        const [[queryStart, queryEnd], [keyStart, keyEnd]] = [span(queryOffsets), span(keyOffsets)];
        const m = firstQuery(p, block, blocks);
        const first = queryStart.add(m);
        const keyHead = h.div(group);
        const result = attend(p, {
          m,
          // A block past its sequence's end reads no keys and stores nothing.
          keyCount: first.lt(queryEnd).select(keyEnd.sub(keyStart), 0),
          scale,
          queries: Q.at(first, h, 0).sized(p.tileM, 1, p.dim),
          keys: (n) => K.at(keyStart.add(n), keyHead, 0).sized(p.tileN, 1, p.dim),
          values: (n) => V.at(keyStart.add(n), keyHead, 0).sized(p.tileN, 1, p.dim),
        });
        O.at(first, h, 0).sized(queryEnd.sub(first), 1, p.dim).store(result);
      });
    });
  },
});
