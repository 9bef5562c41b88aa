/** Each pattern removes an edge or an op. */
import {
  type BlockLabel,
  definePattern,
  erase,
  noMatch,
  type Pattern,
  type RewriteResult,
  type Rewriter,
  updateTo,
  type Value,
} from "../../../ir/index.ts";
import { SelectOp, uniformConstant } from "../../arith/index.ts";
import { AssertOp, BranchOp, CondBranchOp } from "../ops.ts";
import { casesOf, SwitchOp, storedCases } from "../switch.ts";

function jumpTo(rewriter: Rewriter, dest: BlockLabel, destOperands: readonly Value[]): RewriteResult {
  rewriter.create(BranchOp, { dest, destOperands });
  return erase();
}

const takeKnownBranch = definePattern({
  name: "take-known-branch",
  root: CondBranchOp,
  rewrite({ condition, trueDest, trueDestOperands, falseDest, falseDestOperands }, rewriter) {
    const known = uniformConstant(condition, rewriter);
    if (known === 0n) return jumpTo(rewriter, falseDest, falseDestOperands);
    if (known === 1n) return jumpTo(rewriter, trueDest, trueDestOperands);
    if (trueDest !== falseDest) return noMatch("both successors are possible");
    const picked = trueDestOperands.map(
      (trueValue, i) =>
        rewriter.create(SelectOp, { condition, trueValue, falseValue: falseDestOperands[i] }).result,
    );
    return jumpTo(rewriter, trueDest, picked);
  },
});

const takeKnownCase = definePattern({
  name: "take-known-case",
  root: SwitchOp,
  rewrite(view, rewriter) {
    const known = uniformConstant(view.flag, rewriter);
    if (known === undefined && view.caseDests.length > 0) return noMatch("the flag is not constant");
    const taken = casesOf(view).find(({ value }) => value === known);
    return jumpTo(rewriter, taken?.dest ?? view.defaultDest, taken?.operands ?? view.defaultOperands);
  },
});

const dropTrueAssertion = definePattern({
  name: "drop-true-assertion",
  root: AssertOp,
  rewrite: ({ arg }, rewriter) => (uniformConstant(arg, rewriter) === 1n ? erase() : noMatch("it may fail")),
});

const dropCasesLikeDefault = definePattern({
  name: "drop-cases-like-default",
  root: SwitchOp,
  rewrite(view) {
    const { op, flag, defaultDest, defaultOperands } = view;
    const kept = casesOf(view).filter(
      ({ dest, operands }) =>
        dest !== defaultDest || operands.some((value, i) => value !== defaultOperands[i]),
    );
    if (kept.length === view.caseDests.length) return noMatch("every case differs from the default");
    return updateTo(SwitchOp.update(op, storedCases(kept, flag.type)));
  },
});

export const branchPatterns: readonly Pattern[] = [
  takeKnownBranch,
  takeKnownCase,
  dropCasesLikeDefault,
  dropTrueAssertion,
];
