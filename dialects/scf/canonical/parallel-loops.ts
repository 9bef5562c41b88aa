/** Each pattern removes a parallel loop, or some of its dimensions. */
import {
  Block,
  definePattern,
  discardableAttributes,
  noMatch,
  type Pattern,
  replaceWith,
  updateTo,
  type Value,
} from "../../../ir/index.ts";
import { ParallelOp, ReduceOp } from "../parallel.ts";
import { withUsesReplaced } from "./blocks.ts";
import { tripsOf } from "./loops.ts";

const removeShortDimensions = definePattern({
  name: "remove-short-dimensions",
  root: ParallelOp,
  rewrite({ op, lowerBounds, upperBounds, steps, inits, body }, rewriter) {
    const trips = steps.map((step, i) =>
      tripsOf({ lowerBound: lowerBounds[i], upperBound: upperBounds[i], step }, rewriter),
    );
    if (trips.includes("none")) return replaceWith(inits);
    if (!trips.includes("one")) return noMatch("every dimension may run more than once");
    const kept = (values: readonly Value[]): Value[] => values.filter((_, i) => trips[i] !== "one");
    if (kept(steps).length === 0) {
      const { reductions } = ReduceOp.view(body.operations[body.operations.length - 1]);
      const mapping = new Map<Value, Value>();
      const values = rewriter.inline(body, lowerBounds, mapping);
      return replaceWith(
        reductions.flatMap((block, i) => rewriter.inline(block, [inits[i], values[i]], mapping)),
      );
    }
    const fixed = body.arguments.flatMap((induction, i): [Value, Value][] =>
      trips[i] === "one" ? [[induction, lowerBounds[i]]] : [],
    );
    return updateTo(
      ParallelOp.update(op, {
        lowerBounds: kept(lowerBounds),
        upperBounds: kept(upperBounds),
        steps: kept(steps),
        body: withUsesReplaced(new Block(kept(body.arguments), body.operations), new Map(fixed)),
      }),
    );
  },
});

const mergeNestedParallelLoops = definePattern({
  name: "merge-nested-parallel-loops",
  root: ParallelOp,
  rewrite(outer) {
    const inner = outer.body.operations.length === 2 && ParallelOp.match(outer.body.operations[0]);
    if (!inner) return noMatch("the body is not just another parallel loop");
    if (
      [outer, inner].some(({ op, inits }) => inits.length + Object.keys(discardableAttributes(op)).length > 0)
    )
      return noMatch("a loop has reductions or attributes");
    if (inner.op.operands.some((bound) => outer.body.arguments.includes(bound)))
      return noMatch("the inner bounds depend on the outer loop");
    return updateTo(
      ParallelOp.update(outer.op, {
        lowerBounds: [...outer.lowerBounds, ...inner.lowerBounds],
        upperBounds: [...outer.upperBounds, ...inner.upperBounds],
        steps: [...outer.steps, ...inner.steps],
        body: new Block([...outer.body.arguments, ...inner.body.arguments], inner.body.operations),
      }),
    );
  },
});

export const parallelPatterns: readonly Pattern[] = [removeShortDimensions, mergeNestedParallelLoops];
