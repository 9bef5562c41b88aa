import { type Builder, index, type Value } from "../../ir/index.ts";
import * as arith from "../arith/index.ts";
import { AssertOp } from "../cf/index.ts";
import type { Index } from "./index.ts";

/** On the host, before anything divides by a grid's steps. */
export function assertPositiveSteps(host: Builder, steps: readonly Index[]): void {
  const asValue = (step: Index): Value =>
    typeof step === "number" ? arith.constant(host, step, index) : step;
  for (const [axis, step] of steps.entries()) {
    if (typeof step === "number" && step > 0) continue;
    const positive = host.create(arith.CmpIOp, { predicate: "sgt", lhs: asValue(step), rhs: asValue(0) });
    host.create(AssertOp, { arg: positive.result, msg: `the step of a grid's axis ${axis} is not positive` });
  }
}
