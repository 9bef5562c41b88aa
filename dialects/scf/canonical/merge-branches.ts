/** Each pattern makes one scf.if of two. */
import {
  type Block,
  bodyOf,
  definePattern,
  ExecutionBorder,
  noMatch,
  type Pattern,
  type Rewriter,
  replaceWith,
  updateTo,
  Value,
  type ViewOf,
} from "../../../ir/index.ts";
import { AndIOp, areOpposite, CmpIOp } from "../../arith/index.ts";
import { IfOp } from "../branches.ts";
import { YieldOp, yieldedBy } from "../yield.ts";
import { mustKeepOrder, withUsesReplaced } from "./blocks.ts";

type Branch = ViewOf<typeof IfOp>;

/** An attribute speaks of one of the two, and would be wrong for both. */
function isPlain({ op }: Branch): boolean {
  return Object.keys(op.attributes).length === 0;
}

/** Such ops may mean something else once they are neighbours, as roles do. */
function holdsBorder(arm: Block | undefined): boolean {
  return arm?.operations.some((op) => op.hasTrait(ExecutionBorder)) ?? false;
}

/** The results of one branch that does the work of both, or undefined if their conditions differ. */
function mergeNeighbours(first: Branch, second: Branch, rewriter: Rewriter): readonly Value[] | undefined {
  const same = first.condition === second.condition;
  if (!(same || areOpposite(first.condition, second.condition, rewriter))) return undefined;
  const pairs = [
    [first.thenBlock, same ? second.thenBlock : second.elseBlock],
    [first.elseBlock, same ? second.elseBlock : second.thenBlock],
  ];
  if (!isPlain(first) || !isPlain(second) || pairs.some((pair) => pair.every(holdsBorder))) return undefined;
  const [[, advancing], [firstElse]] = pairs;
  const overtaken = same ? [firstElse] : [firstElse, second.thenBlock];
  if (overtaken.some((arm) => mustKeepOrder([arm, advancing], first.op, rewriter))) return undefined;
  const [thenBlock, elseBlock] = pairs.map(([earlier, later]) =>
    rewriter.block([], () => {
      const passed = earlier ? rewriter.moveBlock(earlier, []) : [];
      const mapping = new Map(first.results.map((result, i) => [result, passed[i]]));
      const rest = later ? rewriter.moveBlock(withUsesReplaced(later, mapping), []) : [];
      rewriter.create(YieldOp, { values: [...passed, ...rest] });
    }),
  );
  const results = [...first.results, ...second.results].map(
    ({ type, name }) => new Value(type, name?.split("#")[0]),
  );
  return rewriter.create(IfOp, { condition: first.condition, results, thenBlock, elseBlock }).results;
}

/** Either of the two may be the one whose condition has just changed, so it looks both ways. */
const mergeAdjacentBranches = definePattern({
  name: "merge-adjacent-branches",
  root: IfOp,
  rewrite(branch, rewriter) {
    const previous = IfOp.match(rewriter.previousOp(branch.op));
    const withPrevious = previous && mergeNeighbours(previous, branch, rewriter);
    if (previous && withPrevious) {
      rewriter.replaceOp(previous.op, withPrevious.slice(0, previous.results.length));
      return replaceWith(withPrevious.slice(previous.results.length));
    }
    const next = IfOp.match(rewriter.nextOp(branch.op));
    const withNext = next && mergeNeighbours(branch, next, rewriter);
    if (!next || !withNext) return noMatch("no neighbour branches on the same or the opposite condition");
    rewriter.replaceOp(next.op, withNext.slice(branch.results.length));
    return replaceWith(withNext.slice(0, branch.results.length));
  },
});

/** if a { if b { x } else { y } } else { y }  becomes  if a & b { x } else { y }, where y does no work. */
const mergeNestedBranches = definePattern({
  name: "merge-nested-branches",
  root: IfOp,
  rewrite(outer, rewriter) {
    const inner = outer.thenBlock.operations.length === 2 && IfOp.match(outer.thenBlock.operations[0]);
    if (!inner || !isPlain(inner) || !isPlain(outer)) return noMatch("the arm is not just another branch");
    if ([outer, inner].some(({ elseBlock }) => elseBlock && bodyOf(elseBlock).length > 0))
      return noMatch("an else does some work");
    // A test such as `%thread == 0` tells later passes who runs the arm, and a conjunction would hide it.
    if ([outer, inner].some(({ condition }) => rewriter.producer(condition, CmpIOp)?.predicate === "eq"))
      return noMatch("a condition is an equality");
    const otherwise = (branch: Branch): readonly Value[] =>
      branch.elseBlock ? yieldedBy(branch.elseBlock) : [];
    const positions = yieldedBy(outer.thenBlock).map((value) => inner.results.indexOf(value));
    if (positions.some((position, i) => otherwise(inner)[position] !== otherwise(outer)[i]))
      return noMatch("the two elses yield different values");
    const condition = rewriter.create(AndIOp, { lhs: outer.condition, rhs: inner.condition }).result;
    const thenBlock = rewriter.block([], () => {
      const yielded = rewriter.moveBlock(inner.thenBlock, []);
      rewriter.create(YieldOp, { values: positions.map((position) => yielded[position]) });
    });
    return updateTo(IfOp.update(outer.op, { condition, thenBlock }));
  },
});

export const mergingPatterns: readonly Pattern[] = [mergeAdjacentBranches, mergeNestedBranches];
