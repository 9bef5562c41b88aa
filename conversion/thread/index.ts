export { Int, type IntLike } from "./int.ts";
export * from "./patterns.ts";
export type { Condition } from "./scalars.ts";
export { ThreadBuilder, wordTypes } from "./thread-builder.ts";
