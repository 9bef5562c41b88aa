import { ForOp } from "../dialects/scf/index.ts";
import type { Operation } from "../ir/index.ts";
import type { IndexFacts } from "./index-facts.ts";

/** How often an `scf.for` runs, if its bounds and step are known. */
export function tripCount(op: Operation, facts: IndexFacts): number | undefined {
  const loop = ForOp.match(op);
  if (!loop) return undefined;
  const [from, to, step] = [loop.lowerBound, loop.upperBound, loop.step].map((it) => facts.constant(it));
  return from === undefined || to === undefined || !step
    ? undefined
    : Math.max(0, Math.ceil((to - from) / step));
}
