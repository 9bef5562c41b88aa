export * from "./dump-tree.ts";
export * from "./pattern-debugger.ts";
export * from "./print-ir.ts";
export * from "./reports.ts";
