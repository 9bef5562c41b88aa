/** Finds uses of a TMEM buffer after its `tmem.dealloc`, and second ones. */

import { type IndexFacts, indexFacts } from "../../analysis/index-facts.ts";
import {
  ancestorsOf,
  areSideBySide,
  contains,
  isLoop,
  leastTrips,
  loopsAround,
  type Step,
  stepsOf,
} from "../../analysis/steps.ts";
import { FuncOp } from "../../dialects/func/index.ts";
import { IfOp, IndexSwitchOp } from "../../dialects/scf/index.ts";
import { gridsOf } from "../../dialects/tile/scope.ts";
import { TmemAllocOp, TmemDeallocOp } from "../../dialects/tmem/index.ts";
import { emitWarning, opError, type Value } from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";

/** Whether one of `steps` runs whenever `outer` does. */
function surelyRuns(outer: Step, steps: readonly Step[], facts: IndexFacts): boolean {
  if (!steps.some((step) => contains(outer, step))) return false;
  if (steps.includes(outer)) return true;
  const inBlock = (block: readonly Step[]): boolean => block.some((step) => surelyRuns(step, steps, facts));
  if (outer.role === outer) return inBlock(outer.blocks[0]);
  if (isLoop(outer)) return leastTrips(outer, facts) > 0 && inBlock(outer.blocks[0]);
  return (
    (IndexSwitchOp.is(outer.op) || IfOp.match(outer.op)?.elseBlock !== undefined) &&
    outer.blocks.every(inBlock)
  );
}

/** The ancestors of two steps, or the steps themselves, that stand directly in one op. */
function whereTheyPart(a: Step, b: Step): [Step, Step] {
  const sideOf = (step: Step, other: Step): Step =>
    ancestorsOf(step).findLast((outer) => !contains(outer, other)) ?? step;
  return [sideOf(a, b), sideOf(b, a)];
}

function misuse(use: Step, free: Step, certain: boolean, when = ""): void {
  const what = TmemDeallocOp.is(use.op) ? "frees a buffer a second time" : "uses a buffer after it was freed";
  const notes = [{ location: free.op.location, message: `freed here${when}` }];
  if (certain) throw opError(use.op, what, notes);
  emitWarning(
    use.op.location,
    `'${use.op.name}' op ${what} on some paths, unless their conditions exclude each other`,
    notes,
  );
}

/** Where both ops are conditional, the conditions may exclude each other. Placement is safe either way. */
function checkBuffer(alloc: Step, uses: readonly Step[], facts: IndexFacts): void {
  const frees = uses.filter(({ op }) => TmemDeallocOp.is(op));
  for (const use of uses) {
    const isFree = frees.includes(use);
    let doubtful: Step | undefined;
    for (const free of frees) {
      if (free.start >= use.start || (areSideBySide(free, use) && !isFree)) continue;
      const [first, second] = whereTheyPart(free, use);
      if (first.siblings !== second.siblings && !(first.parent && isLoop(first.parent))) continue;
      if (surelyRuns(first, frees, facts) || surelyRuns(second, [use], facts)) misuse(use, free, true);
      doubtful = free;
    }
    if (doubtful) misuse(use, doubtful, false);
  }
  for (const free of frees) {
    for (const loop of loopsAround(free).filter((outer) => !contains(outer, alloc))) {
      if (!loop.blocks[0].some((step) => surelyRuns(step, frees, facts))) continue;
      const first = uses.find((use) => loop.blocks[0].some((step) => surelyRuns(step, [use], facts))) ?? free;
      misuse(first, free, leastTrips(loop, facts) > 1, ", in the loop's previous iteration");
    }
  }
}

export const checkTmemLifetimesPass = definePass({
  name: "tmem-check-lifetimes",
  summary: "Reports uses of a TMEM buffer after its tmem.dealloc, and second frees.",
  anchor: FuncOp,
  options: {},
  run(func) {
    for (const grid of gridsOf(func)) {
      const buffers = new Map<Value, Step[]>();
      for (const step of stepsOf(grid.op)) {
        if (TmemAllocOp.is(step.op)) buffers.set(step.op.results[0], [step]);
        for (const operand of step.op.operands) buffers.get(operand)?.push(step);
      }
      for (const [alloc, ...uses] of buffers.values()) checkBuffer(alloc, uses, indexFacts(func));
    }
    return func;
  },
});
