export type { ParseOptions } from "./attribute-parser.ts";
export { locationText } from "./location-syntax.ts";
export { parseAttribute, parseModule, parseType } from "./parser.ts";
export { type PrintOptions, printOp } from "./printer.ts";
