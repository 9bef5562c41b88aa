/** Each pattern removes a region or a result. */
import {
  Block,
  bodyOf,
  definePattern,
  noMatch,
  type Pattern,
  type Rewriter,
  replaceWith,
  ScalarType,
  updateTo,
  type Value,
} from "../../ir/index.ts";
import { SelectOp, uniformConstant } from "../arith/index.ts";
import { IfOp, IndexSwitchOp } from "./branches.ts";
import { ForOp } from "./loops.ts";
import { yieldedBy } from "./yield.ts";

function keepYielded(block: Block, args: readonly Value[], keep: readonly boolean[]): Block {
  const last = block.operations[block.operations.length - 1];
  return new Block(args, [
    ...bodyOf(block),
    last.with({ operands: last.operands.filter((_, i) => keep[i]) }),
  ]);
}

function isUsed(value: Value, rewriter: Rewriter): boolean {
  return rewriter.users(value).length > 0;
}

const inlineKnownBranch = definePattern({
  name: "inline-known-branch",
  root: IfOp,
  rewrite({ condition, thenBlock, elseBlock }, rewriter) {
    const known = uniformConstant(condition, rewriter);
    if (known === undefined) return noMatch("the condition is not constant");
    const taken = known === 0n ? elseBlock : thenBlock;
    return replaceWith(taken ? rewriter.inline(taken, []) : []);
  },
});

const dropEmptyElse = definePattern({
  name: "drop-empty-else",
  root: IfOp,
  rewrite({ op, results, elseBlock }) {
    if (results.length > 0 || elseBlock?.operations.length !== 1) return noMatch("there is no empty else");
    return updateTo(IfOp.update(op, { elseBlock: undefined }));
  },
});

const selectBetweenScalars = definePattern({
  name: "select-between-scalars",
  root: IfOp,
  rewrite({ condition, results, thenBlock, elseBlock }, rewriter) {
    const onlyYields = thenBlock.operations.length === 1 && elseBlock?.operations.length === 1;
    if (!onlyYields || !results.every(({ type }) => ScalarType.is(type)))
      return noMatch("the branches do more than pick scalars");
    const picked = yieldedBy(thenBlock).map(
      (trueValue, i) =>
        rewriter.create(SelectOp, { condition, trueValue, falseValue: yieldedBy(elseBlock)[i] }).result,
    );
    return replaceWith(picked);
  },
});

const inlineKnownCase = definePattern({
  name: "inline-known-case",
  root: IndexSwitchOp,
  rewrite({ arg, cases, caseBlocks, defaultBlock }, rewriter) {
    const known = uniformConstant(arg, rewriter);
    if (known === undefined) return noMatch("the index is not constant");
    return replaceWith(rewriter.inline(caseBlocks[cases.indexOf(Number(known))] ?? defaultBlock, []));
  },
});

const dropUnusedBranchResults = definePattern({
  name: "drop-unused-branch-results",
  root: IfOp,
  rewrite({ condition, results, thenBlock, elseBlock }, rewriter) {
    const keep = results.map((result) => isUsed(result, rewriter));
    if (!elseBlock || keep.every(Boolean)) return noMatch("every result is used");
    const kept = [
      ...rewriter.create(IfOp, {
        condition,
        results: results.filter((_, i) => keep[i]),
        thenBlock: keepYielded(thenBlock, [], keep),
        elseBlock: keepYielded(elseBlock, [], keep),
      }).results,
    ];
    return replaceWith(results.map((result, i) => (keep[i] && kept.shift()) || result));
  },
});

const removeShortLoop = definePattern({
  name: "remove-short-loop",
  root: ForOp,
  rewrite({ lowerBound, upperBound, step, unsignedCmp, inits, body }, rewriter) {
    if (lowerBound === upperBound) return replaceWith(inits);
    const [from, to, by] = [lowerBound, upperBound, step].map((value) => uniformConstant(value, rewriter));
    if (typeof from !== "bigint" || typeof to !== "bigint" || (unsignedCmp && (from < 0n || to < 0n))) {
      return noMatch("the bounds are not constant");
    }
    if (from >= to) return replaceWith(inits);
    if (typeof by !== "bigint" || from + by < to) return noMatch("the loop may run more than once");
    return replaceWith(rewriter.inline(body, [lowerBound, ...inits]));
  },
});

const dropIdleCarriedValues = definePattern({
  name: "drop-idle-carried-values",
  root: ForOp,
  rewrite({ op, inits, results, body }, rewriter) {
    const [induction, ...carried] = body.arguments;
    const yielded = yieldedBy(body);
    const keep = carried.map((argument, i) => {
      if (yielded[i] === argument || yielded[i] === inits[i]) return false;
      return isUsed(argument, rewriter) || isUsed(results[i], rewriter);
    });
    if (keep.every(Boolean)) return noMatch("every carried value changes and is used");
    const slimmer = ForOp.update(op, {
      inits: inits.filter((_, i) => keep[i]),
      results: results.filter((_, i) => keep[i]),
      body: keepYielded(body, [induction, ...carried.filter((_, i) => keep[i])], keep),
    });
    const mapping = new Map(
      carried.flatMap((argument, i) => (keep[i] ? [] : [[argument, inits[i]] as const])),
    );
    const kept = [...rewriter.clone(slimmer, mapping).results];
    return replaceWith(inits.map((init, i) => (keep[i] && kept.shift()) || init));
  },
});

export const canonicalizations: readonly Pattern[] = [
  inlineKnownBranch,
  dropEmptyElse,
  selectBetweenScalars,
  inlineKnownCase,
  dropUnusedBranchResults,
  removeShortLoop,
  dropIdleCarriedValues,
];
