import { type Builder, hasType, i1, TensorType, type Value } from "../../../../../ir/index.ts";
import { limits } from "../../../../../targets/index.ts";
import { constant } from "../../../../arith/index.ts";
import { MbarrierAllocOp, MbarrierGroupType, MbarrierWaitOp } from "../../../../mbarrier/index.ts";
import { Tcgen05CommitOp, Tcgen05MmaOp } from "../../../../tcgen05/index.ts";
import { tcgen05Objection } from "../../../../tcgen05/support/mma-plan.ts";
import { usesPairs } from "../../../../tcgen05/support/pairs.ts";
import { TmemAllocOp, TmemLoadOp, TmemStoreOp, tmemType } from "../../../../tmem/index.ts";
import { warpgroupObjection } from "../../../../tmem/support/access-plan.ts";
import { tmemColumns } from "../../../../tmem/support/columns.ts";
import { type RegionOperand, whole } from "../../../index.ts";
import { Cursor } from "../support/rings.ts";
import { type Instruction, isZero, productOfGemm } from "./instruction.ts";

function tmemFor(builder: Builder, { type }: Value<TensorType>, name: string): RegionOperand {
  return whole(builder.create(TmemAllocOp, { result: tmemType(type.shape, type.element) }, { name }).result);
}

/** Moves C, and an A in registers, into TMEM and the result back. `tile-keep-accumulators` removes the round trips. */
export const tcgen05: Instruction = {
  name: "tcgen05",
  stages: ({ transposeA }) => ({ a: transposeA, b: true }),
  objection(gemm, { warps, facts, grid }) {
    if (usesPairs(grid.op)) return "the grid's other tcgen05 ops work on pairs of blocks";
    const objection = warpgroupObjection(warps.count) ?? tcgen05Objection(productOfGemm(gemm), facts);
    if (objection) return objection;
    const columns = [gemm.a.buffer, gemm.c]
      .filter((value) => hasType(value, TensorType))
      .reduce((sum, { type }) => sum + tmemColumns(tmemType(type.shape, type.element)), 0);
    return columns > limits.tmemColumns
      ? `it needs ${columns} of TMEM's ${limits.tmemColumns} columns`
      : undefined;
  },
  emit(gemm, site, sweep) {
    const { builder } = sweep;
    const { b, c, transposeA, transposeB } = gemm;
    const d = tmemFor(builder, c, "sum");
    const fresh = isZero(c, site);
    if (!fresh) builder.create(TmemStoreOp, { value: c, destination: d });
    const value = gemm.a.buffer;
    const a = hasType(value, TensorType) ? tmemFor(builder, value, "lhs") : gemm.a;
    if (a !== gemm.a) builder.create(TmemStoreOp, { value, destination: a });
    builder.create(Tcgen05MmaOp, {
      a,
      b,
      d,
      transposeA,
      transposeB,
      accumulate: constant(builder, fresh ? 0 : 1, i1),
    });

    const fields = { count: 1, result: MbarrierGroupType.get({ size: 1 }) };
    const done = {
      group: sweep.beforeScope(() => builder.create(MbarrierAllocOp, fields, { name: "done" }).result),
      slot: 0,
    };
    const cursor = sweep.atScopeStart(() => new Cursor(builder, 1));
    builder.create(Tcgen05CommitOp, done);
    builder.create(MbarrierWaitOp, { ...done, parity: cursor.phase() });
    cursor.advance();
    return builder.create(TmemLoadOp, { source: d, result: c.type }).result;
  },
};
