export * from "./print-ir.ts";
export * from "./reports.ts";
