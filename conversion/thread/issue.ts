/** For the lowerings of ops that one thread issues. */

import type { Index } from "../../dialects/tile/index.ts";
import { i16, type Value } from "../../ir/index.ts";
import type { ThreadBuilder } from "./thread-builder.ts";

/**
 * Emits instructions for the role's leader, each under `guard`. The other warps branch around them, and
 * the guard is `elect.sync` itself, from which ptxas can tell that operands may stay in uniform registers.
 */
export function asLeader(t: ThreadBuilder, emit: (guard: Value) => void): void {
  t.when(t.warps === 1 || t.equal(t.warp, 0), () => emit(t.elected()));
}

/** An integer operand of any width as an i32. */
export function asI32(t: ThreadBuilder, operand: Index): Value {
  return t.i32(t.int(operand));
}

export function multicastMask(t: ThreadBuilder, mask: Index | undefined): Value | undefined {
  return typeof mask === "number" ? t.constant(mask, i16) : mask && t.cast(mask, i16);
}
