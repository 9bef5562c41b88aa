/** Tile programs written in TypeScript. See docs/frontend.md. */
export {
  bf16,
  f4E2M1FN,
  f8E4M3FN,
  f8E5M2,
  f8E8M0FNU,
  f16,
  f32,
  f64,
  i1,
  i4,
  i8,
  i16,
  i32,
  i64,
  index,
  type Type,
} from "../ir/index.ts";
export { emit, KernelError } from "./context.ts";
export * from "./control.ts";
export { Expr, type IndexLike, type Operand } from "./expr.ts";
export type { Indexed, Ordering } from "./indexed.ts";
export * from "./kernel.ts";
export * from "./lines.ts";
export * from "./memory.ts";
export * from "./tensors.ts";
