export { type BlockedOptions, blockedLayout, primeFactors, WIDEST_ACCESS_BYTES } from "./blocked.ts";
export * from "./digits.ts";
export * from "./fragments.ts";
export * from "./layout.ts";
export * from "./matrices.ts";
export * from "./registers.ts";
export * from "./shared.ts";
export * from "./transposing.ts";
