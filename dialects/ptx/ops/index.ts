export * from "./bulk-copy.ts";
export * from "./control.ts";
export { AsmOp, AsmVolatileOp } from "./inline.ts";
export * from "./memory.ts";
export * from "./mma.ts";
export * from "./registers.ts";
export * from "./synchronization.ts";
export * from "./tcgen05.ts";
