import { defineDialect } from "../../ir/index.ts";
import { layoutAttributes } from "./layout-attrs.ts";
import { combinerOps } from "./ops/combiners.ts";
import { GemmOp } from "./ops/gemm.ts";
import { indexedOps } from "./ops/indexed.ts";
import { InlinePtxOp } from "./ops/inline-ptx.ts";
import * as lowered from "./ops/lowered.ts";
import * as memory from "./ops/memory.ts";
import { pickingOps } from "./ops/picking.ts";
import { randomOps } from "./ops/random.ts";
import { sortingOps } from "./ops/sorting.ts";
import * as structure from "./ops/structure.ts";
import * as tensor from "./ops/tensor.ts";
import { SharedType } from "./types.ts";

export * from "../../interfaces/buffers.ts";
export * from "../../interfaces/memory-accesses.ts";
export * from "../../interfaces/regions.ts";
export * from "../../interfaces/synchronization.ts";
export * from "./indexed.ts";
export * from "./layout-attrs.ts";
export * from "./mma-problem.ts";
export * from "./operands.ts";
export * from "./ops/combiners.ts";
export * from "./ops/gemm.ts";
export * from "./ops/indexed.ts";
export * from "./ops/inline-ptx.ts";
export * from "./ops/lowered.ts";
export * from "./ops/memory.ts";
export * from "./ops/picking.ts";
export * from "./ops/random.ts";
export * from "./ops/sorting.ts";
export * from "./ops/structure.ts";
export * from "./ops/tensor.ts";
export * from "./types.ts";

export const tileDialect = defineDialect({
  name: "tile",
  summary: "Kernels as programs on whole tiles: grids, buffers, copies, MMAs and reductions.",
  types: [SharedType],
  attributes: layoutAttributes,
  operations: [
    structure.GridOp,
    structure.RoleOp,
    structure.PerThreadOp,
    structure.ShapeOp,
    structure.MultiprocessorsOp,
    structure.SyncOp,
    structure.GridSyncOp,
    structure.PrintOp,
    memory.AllocOp,
    memory.FillOp,
    memory.CopyOp,
    memory.TransposeOp,
    memory.LoadOp,
    memory.StoreOp,
    memory.AtomicAddOp,
    memory.GetOp,
    memory.SetOp,
    memory.GatherOp,
    memory.CopyRowsOp,
    GemmOp,
    InlinePtxOp,
    tensor.ReduceOp,
    tensor.ScanOp,
    tensor.BroadcastOp,
    tensor.SplatOp,
    tensor.IotaOp,
    tensor.SliceOp,
    tensor.ConcatOp,
    tensor.ReshapeOp,
    tensor.PermuteOp,
    tensor.BitcastOp,
    tensor.UnpackOp,
    tensor.ConvertLayoutOp,
    ...combinerOps,
    ...indexedOps,
    ...pickingOps,
    ...randomOps,
    ...sortingOps,
    lowered.PartialReduceOp,
    lowered.StoreFlatOp,
    lowered.LoadFlatOp,
    lowered.AddressOp,
    lowered.WarpIdOp,
  ],
});
