/** Each pattern removes a loop, a carried value or a use of one. */

import {
  Block,
  definePattern,
  i1,
  noMatch,
  type Pattern,
  type Rewriter,
  replaceWith,
  updateTo,
  type Value,
} from "../../../ir/index.ts";
import { constant, uniformConstant } from "../../arith/index.ts";
import type { LoopBounds } from "../builders.ts";
import { ForOp, WhileOp } from "../loops.ts";
import { yieldedBy } from "../yield.ts";
import { definesValue, keepYielded, withUsesReplaced } from "./blocks.ts";

/** How often a loop runs, as far as constants tell. */
export function tripsOf(loop: LoopBounds, rewriter: Rewriter): "none" | "one" | "some" | undefined {
  if (loop.lowerBound === loop.upperBound) return "none";
  const from = uniformConstant(loop.lowerBound, rewriter);
  const to = from === undefined ? undefined : uniformConstant(loop.upperBound, rewriter);
  if (typeof from !== "bigint" || typeof to !== "bigint") return undefined;
  if (loop.step.type === i1 || (loop.unsignedCmp && (from < 0n || to < 0n))) return undefined;
  if (from >= to) return "none";
  const by = uniformConstant(loop.step, rewriter);
  return typeof by === "bigint" && from + by >= to ? "one" : "some";
}

const removeShortLoop = definePattern({
  name: "remove-short-loop",
  root: ForOp,
  rewrite(loop, rewriter) {
    const trips = tripsOf(loop, rewriter);
    if (trips === "none") return replaceWith(loop.inits);
    if (trips !== "one") return noMatch("the loop may run more than once");
    return replaceWith(rewriter.inline(loop.body, [loop.lowerBound, ...loop.inits]));
  },
});

/** A loop that is known to run gives, for a value that it yields from outside, that value. */
const forwardInvariantResults = definePattern({
  name: "forward-invariant-results",
  root: ForOp,
  rewrite(loop, rewriter) {
    if (tripsOf(loop, rewriter) !== "some") return noMatch("the loop is not known to run");
    const yielded = yieldedBy(loop.body);
    const position = loop.results.findIndex(
      (result, i) => rewriter.useCount(result) > 0 && !definesValue(loop.body, yielded[i]),
    );
    if (position < 0) return noMatch("every used result comes from the body");
    const results = rewriter.clone(loop.op).results;
    return replaceWith(results.with(position, yielded[position]));
  },
});

/** A carried value is idle if it never changes, is never used, or always equals an earlier one. */
const dropIdleCarriedValues = definePattern({
  name: "drop-idle-carried-values",
  root: ForOp,
  rewrite({ op, inits, results, body }, rewriter) {
    const [induction, ...carried] = body.arguments;
    const yielded = yieldedBy(body);
    const changes = carried.map((argument, i) => {
      if (yielded[i] === argument || yielded[i] === inits[i]) return false;
      return rewriter.useCount(argument) > 0 || rewriter.useCount(results[i]) > 0;
    });
    const twins = carried.map((_, i) =>
      changes[i]
        ? inits.findIndex((init, j) => changes[j] && init === inits[i] && yielded[j] === yielded[i])
        : -1,
    );
    const keep = twins.map((twin, i) => twin === i);
    if (keep.every(Boolean))
      return noMatch("every carried value changes, is used and differs from the others");
    const kept = <T>(items: readonly T[]): T[] => items.filter((_, i) => keep[i]);
    const dropped = carried.flatMap((argument, i): [Value, Value][] =>
      keep[i] ? [] : [[argument, carried[twins[i]] ?? inits[i]]],
    );
    const slimmer = ForOp.update(op, {
      inits: kept(inits),
      results: kept(results),
      body: withUsesReplaced(keepYielded(body, [induction, ...kept(carried)], keep), new Map(dropped)),
    });
    const remaining = rewriter.clone(slimmer).results;
    const positions = kept(twins);
    return replaceWith(inits.map((init, i) => remaining[positions.indexOf(twins[i])] ?? init));
  },
});

const inlineEndedWhile = definePattern({
  name: "inline-ended-while",
  root: WhileOp,
  rewrite({ inits, before }, rewriter) {
    if (uniformConstant(yieldedBy(before)[0], rewriter) !== 0n) return noMatch("the condition is not false");
    return replaceWith(rewriter.inline(before, inits).slice(1));
  },
});

/** What `before` passes on from outside is the same in every round, and its condition is true in `after`. */
const forwardWhileValues = definePattern({
  name: "forward-while-values",
  root: WhileOp,
  rewrite({ op, results, before, after }, rewriter) {
    const [condition, ...passed] = yieldedBy(before);
    for (const [i, value] of passed.entries()) {
      const [argument, isOutside] = [after.arguments[i], !definesValue(before, value)];
      if (rewriter.useCount(argument) > 0 && (isOutside || value === condition)) {
        const known = isOutside ? value : constant(rewriter, 1n, i1);
        return updateTo(WhileOp.update(op, { after: withUsesReplaced(after, new Map([[argument, known]])) }));
      }
      if (isOutside && rewriter.useCount(results[i]) > 0)
        return replaceWith(rewriter.clone(op).results.with(i, value));
    }
    return noMatch("every value that is passed on is computed in the loop");
  },
});

const dropIdleWhileArguments = definePattern({
  name: "drop-idle-while-arguments",
  root: WhileOp,
  rewrite({ op, inits, before, after }) {
    const [, ...passed] = yieldedBy(before);
    const keep = yieldedBy(after).map((yielded, i) => {
      const origin = passed[after.arguments.indexOf(yielded)] ?? yielded;
      return origin !== inits[i] && origin !== before.arguments[i];
    });
    if (keep.every(Boolean)) return noMatch("every argument changes");
    const idle = before.arguments.flatMap((argument, i): [Value, Value][] =>
      keep[i] ? [] : [[argument, inits[i]]],
    );
    const args = before.arguments.filter((_, i) => keep[i]);
    return updateTo(
      WhileOp.update(op, {
        inits: inits.filter((_, i) => keep[i]),
        before: withUsesReplaced(new Block(args, before.operations), new Map(idle)),
        after: keepYielded(after, after.arguments, keep),
      }),
    );
  },
});

export const loopPatterns: readonly Pattern[] = [
  removeShortLoop,
  dropIdleCarriedValues,
  forwardInvariantResults,
  inlineEndedWhile,
  forwardWhileValues,
  dropIdleWhileArguments,
];
