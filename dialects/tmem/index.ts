import { defineDialect } from "../../ir/index.ts";
import { TmemReleaseOp, TmemRelinquishOp, TmemReserveOp, TmemViewOp } from "./hardware-ops.ts";
import { TmemAllocOp, TmemDeallocOp, TmemLoadOp, TmemScaleOp, TmemStoreOp } from "./ops.ts";
import { TmemBufferType } from "./types.ts";

export * from "./hardware-ops.ts";
export * from "./ops.ts";
export * from "./types.ts";

export const tmemDialect = defineDialect({
  name: "tmem",
  summary: "Blackwell's tensor memory: 128 lanes of 512 columns that tcgen05 MMAs read and write.",
  dependsOn: ["tile"],
  types: [TmemBufferType],
  operations: [
    TmemAllocOp,
    TmemDeallocOp,
    TmemLoadOp,
    TmemStoreOp,
    TmemScaleOp,
    TmemReserveOp,
    TmemRelinquishOp,
    TmemViewOp,
    TmemReleaseOp,
  ],
});
