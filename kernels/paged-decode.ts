import * as t from "../frontend/index.ts";
import { aligned, count, defineKernel, elementTypes, halfType, MATRIX, stages, warps } from "./definition.ts";
import { absorb, LOWEST_F32, masked, normalized, startRunning } from "./online-softmax.ts";

export const pagedDecode = defineKernel({
  name: "paged_decode",
  summary:
    "Attention for one new token in each sequence. Q and O are [batch, heads, dim], and K and V are caches of " +
    "[pages, keyHeads, pageSize, dim]. Sequence b has lengths[b] keys, in the pages that row b of pageTable lists.",
  parameters: {
    type: halfType,
    dim: count(128, "the extent of a head"),
    pageSize: count(64, "keys in a page"),
    splits: count(16, "how many blocks share each sequence's pages"),
    tileHeads: count(16, "query heads in a block"),
    // Sixteen heads fill the MMAs of one warp. More warps would have to exchange the scores.
    warps: warps(1),
    stages: { ...stages, default: 2 },
  },
  build({ type, dim, pageSize, splits, tileHeads, warps, stages }, name) {
    const element = elementTypes[type];
    const [token, cache] = [aligned(["?", "?", dim], element), aligned(["?", "?", pageSize, dim], element)];
    const tables = { pageTable: t.memref(MATRIX, t.i32), lengths: t.memref(["?"], t.i32, { align: 4 }) };
    const signature = { Q: token, K: cache, V: cache, ...tables, O: token, scale: t.f32 };
    return t.kernel(name, signature, ({ Q, K, V, pageTable, lengths, O, scale }) => {
      const [batch, heads] = Q.shape;
      const [, keyHeads] = K.shape;
      const group = heads.ceilDiv(keyHeads.max(1));
      const scale2 = scale.mul(Math.LOG2E);
      // Each split's own output, and the base-2 logarithm of its total weight.
      const parts = t.workspace([batch, splits, heads, dim], t.f32);
      const logWeights = t.workspace([batch, splits, heads], t.f32);

      t.grid(
        { to: [splits, group, keyHeads, batch], step: [1, tileHeads, 1, 1], warps },
        (split, member, keyHead, b) => {
          const h = keyHead.fma(group, member);
          const length = lengths.at(b).get().to(t.index);
          const share = length.ceilDiv(pageSize * splits);
          const [from, to] = [split.mul(share), split.add(1).mul(share)];
          const fullPages = length.div(pageSize);
          const q = t.shared([tileHeads, dim], element);
          const [k, v] = [t.shared([pageSize, dim], element), t.shared([pageSize, dim], element)];
          const block = [tileHeads, pageSize];
          const scoresOf = (keys: t.Buffer): t.Expr =>
            t.gemm(q, keys, t.zeros(block, t.f32), { transposeB: true });
          t.copy(Q.at(b, h, 0), q);

          const carry = startRunning(tileHeads, dim);
          const whole = t.loop({ from, to: to.min(fullPages), stages, carry }, (i, running) => {
            const page = pageTable.at(b, i).get();
            t.copy(K.at(page, keyHead), k);
            t.copy(V.at(page, keyHead), v);
            return absorb(running, scoresOf(k).mul(scale2), v);
          });

          // The rest of the last page may hold anything, NaN included, so it is never read.
          const rest = length.rem(pageSize);
          const lastPage = (): typeof whole => {
            const page = pageTable.at(b, fullPages).get();
            const [lastK, lastV] = [K, V].map((source) => {
              const tile = t.shared([pageSize, dim], element);
              tile.store(source.at(page, keyHead, 0, 0).sized(1, 1, rest, dim).load([pageSize, dim]));
              return tile;
            });
            return absorb(whole, masked(scoresOf(lastK), scale2, t.iota(block, 1).lt(rest.to(t.i32))), lastV);
          };
          const finished = t.choose(
            rest.gt(0).and(from.le(fullPages)).and(fullPages.lt(to)),
            lastPage,
            () => whole,
          );

          const rows = group.sub(member);
          parts.at(b, split, h, 0).sized(1, 1, rows, dim).store(normalized(finished));
          logWeights.at(b, split, h).sized(1, 1, rows).store(finished.peak.add(finished.norm.log2()));
        },
      );

      t.grid({ to: [heads, batch], warps: 4 }, (h, b) => {
        const logs = logWeights.at(b, 0, h).sized(1, splits, 1).load([1, splits]);
        const weights = logs.sub(logs.reduce("max", 1).max(LOWEST_F32).broadcast(1, splits)).exp2();
        const outputs = parts.at(b, 0, h, 0).sized(1, splits, 1, dim).load([1, splits, dim]);
        const total = outputs.mul(weights.broadcast(2, dim)).reduce("add", 1);
        O.at(b, h, 0).store(normalized({ total, norm: weights.reduce("add", 1) }));
      });
    });
  },
});
