export * from "./decimal.ts";
export * from "./elements.ts";
export * from "./float-formats.ts";
export * from "./fma.ts";
export * from "./integers.ts";
export * from "./npy.ts";
export * from "./random.ts";
