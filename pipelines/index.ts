export * from "./compile.ts";
export * from "./registry.ts";
