/** Each pattern removes an edge, a block or an op. */
import {
  Block,
  type BlockLabel,
  definePattern,
  erase,
  noMatch,
  type Operation,
  type Pattern,
  Region,
  type RewriteResult,
  type Rewriter,
  updateTo,
  type Value,
} from "../../ir/index.ts";
import { SelectOp, uniformConstant } from "../arith/index.ts";
import { FuncOp } from "../func/index.ts";
import { AssertOp, BranchOp, CondBranchOp } from "./ops.ts";
import { casesOf, SwitchOp } from "./switch.ts";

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

/** The blocks that only one `cf.br` leads to. */
function soleSuccessors(blocks: readonly Block[]): Map<BlockLabel, Block> {
  const entries = new Map<BlockLabel, Operation[]>(blocks.map(({ label }) => [label, []]));
  for (const { operations } of blocks) {
    const last = operations[operations.length - 1];
    for (const label of last.successors) entries.get(label)?.push(last);
  }
  const isSole = (branches: readonly Operation[] = []): boolean =>
    branches.length === 1 && BranchOp.is(branches[0]);
  return new Map(
    blocks.filter(({ label }) => isSole(entries.get(label))).map((block) => [block.label, block]),
  );
}

const joinStraightLines = definePattern({
  name: "join-straight-lines",
  root: FuncOp,
  rewrite({ op, body: { blocks } }, rewriter) {
    const joinable = blocks.length > 1 ? soleSuccessors(blocks) : undefined;
    if (!joinable?.size) return noMatch("every block is the entry or a meeting point");
    const absorbed = new Set<Block>();
    const extend = (head: Block): Block => {
      const operations = [...head.operations];
      for (;;) {
        const branch = BranchOp.match(operations.at(-1));
        const next = branch && joinable.get(branch.dest);
        if (!branch || !next) return new Block(head.arguments, operations, head.label);
        for (const [i, argument] of next.arguments.entries())
          rewriter.replaceUses(argument, branch.destOperands[i]);
        operations.pop();
        for (const moved of next.operations) operations.push(moved);
        absorbed.add(next);
      }
    };
    const extended = blocks.map((block) => (joinable.has(block.label) ? block : extend(block)));
    if (absorbed.size === 0) return noMatch("only unreachable loops are left to join");
    return updateTo(op.with({ regions: [new Region(extended.filter((block) => !absorbed.has(block)))] }));
  },
});

export const canonicalizations: readonly Pattern[] = [
  takeKnownBranch,
  takeKnownCase,
  dropTrueAssertion,
  joinStraightLines,
];
