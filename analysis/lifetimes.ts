/** When each buffer of a grid holds something that matters, and which buffers can therefore share memory. */
import type { Value } from "../ir/index.ts";
import { Completions } from "./completions.ts";
import { contains, loopsAround, type Step } from "./steps.ts";

/** Step numbers, inclusive. */
export interface Interval {
  readonly first: number;
  readonly last: number;
}

export interface Lifetime {
  /** Widened to whole groups of roles, since roles keep no pace with each other. */
  readonly span: Interval;
  /** Of a buffer that one role alone uses: its span in that role's own order. */
  readonly local?: { readonly role: Step; readonly span: Interval };
  /** Other blocks of the cluster reach it, at times that this block's order says nothing about. */
  readonly remote: boolean;
}

export function livesOverlap(a: Lifetime, b: Lifetime): boolean {
  const [x, y] = a.local && a.local.role === b.local?.role ? [a.local.span, b.local.span] : [a.span, b.span];
  return x.first <= y.last && y.first <= x.last;
}

function hull(steps: readonly Step[]): Interval {
  let [first, last] = [Infinity, -Infinity];
  for (const { start, end } of steps) [first, last] = [Math.min(first, start), Math.max(last, end)];
  return { first, last };
}

/**
 * The lifetime of the buffer that each of `allocs` defines. It runs from the first use, or with `fromAlloc`
 * from the alloc, to the last use or the wait that ends it.
 */
export function lifetimesOf(steps: readonly Step[], allocs: readonly Step[], fromAlloc: boolean): Lifetime[] {
  const users = new Map<Value, Step[]>(allocs.map(({ op }) => [op.results[0], []]));
  for (const step of steps) for (const operand of step.op.operands) users.get(operand)?.push(step);
  const completions = new Completions(steps);

  return allocs.map((alloc) => {
    const [buffer] = alloc.op.results;
    const uses = users.get(buffer) ?? [];
    const covered: Step[] = fromAlloc || uses.length === 0 ? [alloc] : [];
    let remote = false;
    for (const use of uses) {
      // What one iteration leaves in a buffer from outside the loop, the next may read.
      covered.push(use, ...loopsAround(use).filter((loop) => !contains(loop, alloc)));
      for (const access of use.accesses) {
        if (access.region.buffer !== buffer) continue;
        remote ||= access.remote === true;
        if (!access.completion) continue;
        const ends = completions.of(use, access.completion);
        if (ends.length === 0) covered.push(steps[0].blocks[0].at(-1) ?? use, ...loopsAround(use));
        for (const end of ends) {
          const outlasted = (loop: Step): boolean => !contains(loop, end) || end.start < use.start;
          covered.push(end, ...loopsAround(use).filter(outlasted));
        }
      }
    }
    const { role } = covered[0];
    const isLocal = role !== undefined && covered.every((step) => step.role === role);
    const span = hull(covered.flatMap((step) => step.role?.group ?? step));
    return { span, local: isLocal ? { role, span: hull(covered) } : undefined, remote };
  });
}
