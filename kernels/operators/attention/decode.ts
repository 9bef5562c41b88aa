/** Attention for one new token in each sequence, on a paged cache. The heads that share a key head form the MMAs' rows. */
import * as t from "../../../frontend/index.ts";
import { gcd } from "../../../numerics/integers.ts";
import {
  ceilDiv,
  difference,
  type Formula,
  floorDiv,
  max,
  min,
  product,
  quotient,
  sum,
} from "../../cost/formula.ts";
import { type Chip, constant, SMS } from "../../cost/model.ts";
import { count, elementTypes, flag, halfType, stages, type ValuesOf, warps } from "../../definition.ts";
import { absorb, LOWEST_F32, masked, normalized, startRunning } from "../../online-softmax.ts";
import { defineOperator } from "../operator.ts";
import { dense, strided, type TensorArgument } from "../signature.ts";
import { checkHeads, headGroup, scoring, tileWidth } from "./problem.ts";

const parameters = {
  type: halfType,
  dim: count(128, "the extent of a head of Q and K"),
  valueDim: count(0, "that of V and O; 0 means dim", 0),
  pageSize: count(64, "keys in a page"),
  latent: flag(false, "there is no V: the values are the keys' first valueDim elements, as in MLA"),
  window: flag(false, "the token sees only itself and the `left` keys before it"),
  softcap: flag(false, "scores become cap * tanh(score / cap)"),
};

const settings = {
  tileHeads: count(16, "query heads in a CTA"),
  tileN: count(64, "keys in a step"),
  // Sixteen heads fill the MMAs of one warp. More warps would have to exchange the scores.
  warps: warps(1),
  stages,
  split: flag(false, "several CTAs share a sequence's keys, and a second grid merges their results"),
};

type Values = ValuesOf<typeof parameters> & ValuesOf<typeof settings>;

const MOST_SPLITS = 64;

function rowBytes({ dim, valueDim, latent }: ValuesOf<typeof parameters>): number {
  return 2 * (tileWidth(dim) + (latent ? 0 : tileWidth(valueDim || dim)));
}

/** The host cannot read the lengths, so it takes every sequence to fill its row of the page table. */
function division(p: Values, chip: Chip): Record<"units" | "steps" | "splits" | "resident", Formula> {
  const units = product("batch", "keyHeads", ceilDiv(ceilDiv("heads", max("keyHeads", 1)), p.tileHeads));
  const steps = ceilDiv(product("pagesEach", p.pageSize), p.tileN);
  const bytes = (p.stages || 2) * p.tileN * rowBytes(p) + 2 * p.tileHeads * tileWidth(p.dim);
  const resident = Math.max(1, Math.floor(chip.sharedBytes / (bytes + 1024)));
  const filling = floorDiv(product(SMS, resident), max(units, 1));
  return {
    units,
    steps,
    resident,
    splits: p.split ? max(2, min(filling, ceilDiv(steps, 2), MOST_SPLITS)) : 1,
  };
}

export const decode = defineOperator({
  name: "decode",
  summary:
    "Q and O are [batch, heads, dim], and K and V are [pages, keyHeads, pageSize, dim]. Sequence b has lengths[b] " +
    "keys, in the pages that row b of pageTable lists. The rest of the cache may hold anything.",
  parameters,
  settings,
  check(p) {
    if (p.pageSize % 8 !== 0) return `pageSize (${p.pageSize}) must be a multiple of 8`;
    if (!p.latent) return checkHeads(p);
    const fits =
      p.dim % 8 === 0 && p.dim <= 576 && p.valueDim % 64 === 0 && 0 < p.valueDim && p.valueDim <= p.dim;
    return fits ? undefined : "dim must be a multiple of 8 up to 576, and valueDim one of 64 up to dim";
  },
  signature(p) {
    const element = elementTypes[p.type];
    const cache = (dim: number): TensorArgument => strided(["pages", "keyHeads", p.pageSize, dim], element);
    return {
      Q: strided(["batch", "heads", p.dim], element),
      K: cache(p.dim),
      V: !p.latent && cache(p.valueDim || p.dim),
      pageTable: strided(["batch", "pagesEach"], t.i32, 4),
      lengths: dense(["batch"], t.i32, 4),
      O: dense(["batch", "heads", p.valueDim || p.dim], element),
      scale: t.f32,
      left: p.window && t.i32,
      cap: p.softcap && t.f32,
    };
  },

  variants(p, chip) {
    const isWide = rowBytes(p) > 512;
    const few = { tileN: rowBytes(p) > 256 ? 32 : 64, warps: (p.valueDim || p.dim) > 256 ? 4 : 1, stages: 2 };
    const many = { tileHeads: 64, warps: p.valueDim > 256 ? 8 : 4 };
    const tilings = p.latent && (chip.has("wgmma") || chip.has("tcgen05")) ? [few, many] : [few];
    return [
      ...tilings.flatMap((tiling) => [tiling, { ...tiling, split: true }]),
      // For caches of about the size of L2. Under MLA, the CTAs of several tiles of heads read the same pages.
      ...(p.latent || !chip.has("tma") ? [] : [{ ...few, split: true, pins: { "evict-first": "1,2" } }]),
      ...(isWide ? [] : [{ ...few, stages: 3 }]),
    ];
  },

  cost(p, chip, pins) {
    const { units, steps, splits, resident } = division(p, chip);
    const [keyWidth, valueWidth] = [tileWidth(p.dim), tileWidth(p.valueDim || p.dim)];
    const loaded = p.tileN * rowBytes(p);
    const flops = 2 * p.tileHeads * p.tileN * (keyWidth + valueWidth);
    // A warp has one of the four tensor cores.
    const rate =
      p.tileHeads < 64 ? (chip.rates.mmaSyncFlops * Math.min(p.warps, 4)) / 4 : chip.rates.tensorFlops;
    const ctas = product(units, splits);
    const sharing = min(resident, max(1, ceilDiv(ctas, SMS)));
    const stepAlone = max(
      sum(flops / rate, constant("softmaxLatency")),
      quotient(chip.latencyCycles(), p.stages || 2),
    );
    const step = max(
      chip.transferCycles(loaded),
      flops / chip.rates.tensorFlops,
      quotient(stepAlone, sharing),
    );
    const evictsFirst = pins["evict-first"] !== undefined;
    // CTAs that had to wait for a place may be too few to keep DRAM busy, and then take as long as enough would.
    const places = product(SMS, resident);
    const waiting = max(0, difference(ctas, places));
    const enough = quotient(product(stepAlone, SMS, chip.rates.dramBytes / loaded), constant("dramSlowdown"));
    const idle = product(min(1, waiting), max(0, difference(enough, waiting)));
    const main = {
      ctas,
      cycles: product(sum(ceilDiv(steps, splits), 1), step),
      dramBytes: product(
        sum(product("batch", "keyHeads"), quotient(idle, splits)),
        steps,
        loaded,
        evictsFirst ? constant("evictFirstSlowdown") : 1,
      ),
      evictsFirst,
    };
    const merge = {
      ctas: product("batch", "heads"),
      cycles: chip.transferCycles(product(splits, 4 * valueWidth)),
      dramBytes: 0,
    };
    return p.split ? chip.time(main, merge) : chip.time(main);
  },

  body(p, call) {
    const { Q, K, V, pageTable, lengths, O } = call.tensors;
    const { batch, heads, keyHeads, pagesEach } = call.sizes;
    const { tileHeads, tileN, pageSize } = p;
    const element = elementTypes[p.type];
    const [keyWidth, valueWidth] = [tileWidth(p.dim), tileWidth(p.valueDim || p.dim)];
    const group = headGroup(call);
    const { factor, scores } = scoring(p, call);
    const splits = call.count(division(p, call.chip).splits);
    // Each split's own output, and the base-2 logarithm of its total weight.
    const parts = p.split && t.workspace([batch, heads, splits, valueWidth], t.f32);
    const logWeights = p.split && t.workspace([batch, heads, splits], t.f32);
    const block = [tileHeads, tileN];
    const run = gcd(pageSize, tileN);

    const grid = {
      to: [group, keyHeads, splits, batch],
      step: [tileHeads, 1, 1, 1],
      warps: p.warps,
      attributes: call.attributes,
    };
    t.grid(grid, (member, keyHead, split, b) => {
      const head = keyHead.fma(group, member);
      const length = lengths.at(b).get().to(t.index).min(pagesEach.mul(pageSize));
      const oldest = p.window ? length.sub(1).sub(call.scalars.left.to(t.index)).max(0) : undefined;
      const firstStep = oldest?.div(tileN) ?? t.constant(0, t.index);
      const share = length.max(0).ceilDiv(tileN).sub(firstStep).ceilDiv(splits);
      const from = split.fma(share, firstStep).mul(tileN);
      const q = t.shared([tileHeads, keyWidth], element);
      const k = t.shared([tileN, keyWidth], element);
      const v = p.latent ? k : t.shared([tileN, valueWidth], element);
      t.copy(Q.at(b, head, 0), q);

      const steps = { from, to: share.fma(tileN, from).min(length), step: tileN, stages: p.stages };
      const finished = t.loop({ ...steps, carry: startRunning(tileHeads, valueWidth) }, (n, running) => {
        for (let row = 0; row < tileN; row += run) {
          const key = n.add(row);
          // A page before the window may have been given away.
          const listed = pageTable.at(b, key.div(pageSize)).get();
          const page = oldest ? key.add(run).gt(oldest).select(listed, -1) : listed;
          const corner = (cache: t.Buffer): t.Region =>
            cache.at(page, keyHead, run === pageSize ? 0 : key.rem(pageSize), 0);
          t.copy(corner(K), k.at(row, 0).sized(run, keyWidth));
          if (!p.latent) t.copy(corner(V), v.at(row, 0).sized(run, valueWidth));
        }
        // A weight of zero would not hide a NaN past the sequence's end.
        const rest = length.sub(n);
        t.when(rest.lt(tileN), () => v.at(rest.max(0), 0).sized(rest.neg().add(tileN), valueWidth).fill(0));
        const key = t.iota(block, 1, n);
        const exists = key.lt(length.to(t.i32));
        const visible = oldest ? exists.and(key.ge(oldest.to(t.i32))) : exists;
        const raw = t.gemm(q, k, t.zeros(block, t.f32), { transposeB: true });
        return absorb(running, masked(scores(raw), factor, visible), v.at(0, 0).sized(tileN, valueWidth));
      });

      const rows = group.sub(member);
      if (parts && logWeights) {
        parts.at(b, head, split, 0).sized(1, rows, 1, valueWidth).store(normalized(finished));
        logWeights.at(b, head, split).sized(1, rows, 1).store(finished.peak.add(finished.norm.log2()));
      } else O.at(b, head, 0).sized(1, rows, valueWidth).store(normalized(finished));
    });

    if (!parts || !logWeights) return;
    const columns = Math.min(valueWidth, 128);
    t.grid({ to: [valueWidth, heads, batch], step: [columns, 1, 1], warps: 4 }, (column, head, b) => {
      const loaded = logWeights.at(b, head, 0).load([MOST_SPLITS]);
      const logs = t.iota([MOST_SPLITS], 0).lt(splits.to(t.i32)).select(loaded, -Infinity);
      const outputs = parts.at(b, head, 0, column).load([MOST_SPLITS, columns]);
      const weights = logs.sub(logs.reduce("max").max(LOWEST_F32)).exp2("afn");
      const norm = weights.reduce("add");
      const total = outputs.mul(weights.broadcast(1, columns), "contract").reduce("add", 0);
      O.at(b, head, column).store(total.mul(norm.eq(0).select(0, norm.reciprocal())));
    });
  },
});
