// Generated from the definitions by `npm run reference`.
export * as arith from "./arith.ts";
export * as cf from "./cf.ts";
export * as func from "./func.ts";
export * as launch from "./launch.ts";
export * as llvm from "./llvm.ts";
export * as math from "./math.ts";
export * as mbarrier from "./mbarrier.ts";
export * as memref from "./memref.ts";
export * as named_barrier from "./named_barrier.ts";
export * as nvgpu from "./nvgpu.ts";
export * as pipe from "./pipe.ts";
export * as ptx from "./ptx.ts";
export * as scf from "./scf.ts";
export * as tcgen05 from "./tcgen05.ts";
export * as tile from "./tile.ts";
export * as tmem from "./tmem.ts";
export * as ub from "./ub.ts";
