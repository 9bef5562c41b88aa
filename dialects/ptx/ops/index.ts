export * from "./bulk-copy.ts";
export * from "./control.ts";
export * from "./memory.ts";
export * from "./mma.ts";
export * from "./registers.ts";
export * from "./synchronization.ts";
export * from "./tcgen05.ts";
