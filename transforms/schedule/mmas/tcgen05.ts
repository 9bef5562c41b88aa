import { usesPairs } from "../../../analysis/instructions/cta-pairs.ts";
import { tcgen05Objection } from "../../../analysis/instructions/tcgen05-plan.ts";
import { warpgroupObjection } from "../../../analysis/tmem/access-plan.ts";
import { tmemColumns } from "../../../analysis/tmem/columns.ts";
import { constant } from "../../../dialects/arith/index.ts";
import { MbarrierAllocOp, MbarrierGroupType, MbarrierWaitOp } from "../../../dialects/mbarrier/index.ts";
import { Tcgen05CommitOp, Tcgen05MmaOp } from "../../../dialects/tcgen05/index.ts";
import { type RegionOperand, whole } from "../../../dialects/tile/index.ts";
import { TmemAllocOp, TmemLoadOp, TmemStoreOp, tmemType } from "../../../dialects/tmem/index.ts";
import { type Builder, hasType, i1, i32, TensorType, type Value } from "../../../ir/index.ts";
import { limits } from "../../../targets/index.ts";
import { Cursor } from "../loops/rings.ts";
import { type Instruction, isZero, problemOfGemm } from "./instruction.ts";

function tmemFor(builder: Builder, { type }: Value<TensorType>, name: string): RegionOperand {
  return whole(builder.create(TmemAllocOp, { result: tmemType(type.shape, type.element) }, { name }).result);
}

/** Moves C, and an A in registers, into TMEM and the result back. `tile-keep-accumulators` removes the round trips. */
export const tcgen05: Instruction = {
  name: "tcgen05",
  stages: ({ transposeA }) => ({ a: transposeA, b: true }),
  objection(gemm, { warps, facts, grid, target }) {
    if (gemm.c.type.element === i32 && !target.features.has("tcgen05Int8"))
      return `${target.name} has no tcgen05 MMA of integers`;
    if (usesPairs(grid.op)) return "the grid's other tcgen05 ops work on pairs of blocks";
    const objection = warpgroupObjection(warps.count) ?? tcgen05Objection(problemOfGemm(gemm), facts);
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
