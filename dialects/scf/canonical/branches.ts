/** Each pattern removes a region, a result, a negation or a use of the condition. */
import {
  type Block,
  definePattern,
  discardableAttributes,
  i1,
  noMatch,
  type Pattern,
  replaceWith,
  ScalarType,
  updateTo,
  type Value,
} from "../../../ir/index.ts";
import { constant, negatedOperand, SelectOp, uniformConstant } from "../../arith/index.ts";
import { IfOp, IndexSwitchOp } from "../branches.ts";
import { yieldedBy } from "../yield.ts";
import { definesValue, keepYielded, mustKeepOrder, usesValue, withUsesReplaced } from "./blocks.ts";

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

const swapNegatedArms = definePattern({
  name: "swap-negated-arms",
  root: IfOp,
  rewrite({ op, condition, thenBlock, elseBlock }, rewriter) {
    const positive = elseBlock && negatedOperand(condition, rewriter);
    if (!positive) return noMatch("the condition is not negated, or there is no else");
    if (mustKeepOrder([thenBlock, elseBlock], op, rewriter))
      return noMatch("threads run both arms, in this order");
    return updateTo(IfOp.update(op, { condition: positive, thenBlock: elseBlock, elseBlock: thenBlock }));
  },
});

const propagateCondition = definePattern({
  name: "propagate-condition",
  root: IfOp,
  rewrite({ op, condition, thenBlock, elseBlock }, rewriter) {
    const knowing = (arm: Block, truth: bigint): Block =>
      rewriter.useCount(condition) > 1 && usesValue(arm, condition)
        ? withUsesReplaced(arm, new Map([[condition, constant(rewriter, truth, i1)]]))
        : arm;
    const arms = { thenBlock: knowing(thenBlock, 1n), elseBlock: elseBlock && knowing(elseBlock, 0n) };
    if (arms.thenBlock === thenBlock && arms.elseBlock === elseBlock)
      return noMatch("neither arm uses the condition");
    return updateTo(IfOp.update(op, arms));
  },
});

/** A result that both arms take from outside is one value, or a select. Tensors keep their branch. */
const hoistBranchResults = definePattern({
  name: "hoist-branch-results",
  root: IfOp,
  rewrite({ op, condition, results, thenBlock, elseBlock }, rewriter) {
    if (!elseBlock) return noMatch("there are no results");
    const hoisted = results.map((result, i): Value | undefined => {
      const [trueValue, falseValue] = [yieldedBy(thenBlock)[i], yieldedBy(elseBlock)[i]];
      if (rewriter.useCount(result) === 0) return result;
      if (trueValue === falseValue) return trueValue;
      if (!ScalarType.is(result.type) || definesValue(thenBlock, trueValue)) return undefined;
      if (definesValue(elseBlock, falseValue)) return undefined;
      return rewriter.create(SelectOp, { condition, trueValue, falseValue }).result;
    });
    const keep = hoisted.map((value) => !value);
    if (keep.every(Boolean)) return noMatch("every result is used, and needs the branch");
    const slimmer = {
      condition,
      results: results.filter((_, i) => keep[i]),
      thenBlock: keepYielded(thenBlock, [], keep),
      elseBlock: keepYielded(elseBlock, [], keep),
    };
    const kept = rewriter.create(IfOp, slimmer, { attributes: discardableAttributes(op) }).results;
    let next = 0;
    return replaceWith(hoisted.map((value) => value ?? kept[next++]));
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

const forwardCommonCaseResults = definePattern({
  name: "forward-common-case-results",
  root: IndexSwitchOp,
  rewrite({ op, results, caseBlocks, defaultBlock }, rewriter) {
    const common = yieldedBy(defaultBlock).map((value, i) => {
      const isCommon =
        !definesValue(defaultBlock, value) && caseBlocks.every((arm) => yieldedBy(arm)[i] === value);
      return isCommon && rewriter.useCount(results[i]) > 0 ? value : undefined;
    });
    if (!common.some(Boolean)) return noMatch("every used result depends on the case");
    return replaceWith(rewriter.clone(op).results.map((result, i) => common[i] ?? result));
  },
});

export const branchPatterns: readonly Pattern[] = [
  inlineKnownBranch,
  dropEmptyElse,
  swapNegatedArms,
  propagateCondition,
  hoistBranchResults,
  inlineKnownCase,
  forwardCommonCaseResults,
];
