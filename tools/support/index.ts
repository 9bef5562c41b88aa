export * from "./errors.ts";
export * from "./files.ts";
export * from "./main.ts";
