/** Each pattern removes a block, a block argument, or a step on the way to a block. */
import {
  Block,
  type BlockLabel,
  Branches,
  definePattern,
  noMatch,
  type Operation,
  type Pattern,
  Region,
  type Rewriter,
  updateTo,
  type Value,
} from "../../../ir/index.ts";
import { FuncOp } from "../../func/index.ts";
import { BranchOp, CondBranchOp } from "../ops.ts";
import { casesOf, SwitchOp, storedCases } from "../switch.ts";

interface Edge {
  readonly dest: BlockLabel;
  readonly operands: readonly Value[];
}

const lastOf = ({ operations }: Block): Operation => operations[operations.length - 1];
const isOurs = (op: Operation): boolean => BranchOp.is(op) || CondBranchOp.is(op) || SwitchOp.is(op);

function withEdges(branch: Operation, [first, ...others]: readonly Edge[]): Operation {
  if (BranchOp.is(branch)) return BranchOp.update(branch, { dest: first.dest, destOperands: first.operands });
  const table = SwitchOp.match(branch);
  if (table) {
    const cases = casesOf(table).map(({ value }, i) => ({ value, ...others[i] }));
    const fallback = { defaultDest: first.dest, defaultOperands: first.operands };
    return SwitchOp.update(branch, { ...fallback, ...storedCases(cases, table.flag.type) });
  }
  return CondBranchOp.update(branch, {
    trueDest: first.dest,
    trueDestOperands: first.operands,
    falseDest: others[0].dest,
    falseDestOperands: others[0].operands,
  });
}

/** The block with other edges out of it, or the same block. */
function mapEdges(block: Block, change: (edge: Edge) => Edge): Block {
  const last = lastOf(block);
  const passed = isOurs(last) ? Branches.of(last) : undefined;
  const edges = passed?.map((operands, i) => ({ dest: last.successors[i], operands })) ?? [];
  const changed = edges.map(change);
  if (changed.every((edge, i) => edge === edges[i])) return block;
  return block.withOperations(block.operations.with(-1, withEdges(last, changed)));
}

/** For each block, the branches that lead to it, once for each edge. */
function entriesOf(blocks: readonly Block[]): Map<BlockLabel, Operation[]> {
  const entries = new Map<BlockLabel, Operation[]>(blocks.map(({ label }) => [label, []]));
  for (const last of blocks.map(lastOf)) for (const label of last.successors) entries.get(label)?.push(last);
  return entries;
}

/** A pattern that changes some of a function's blocks. */
function blocksPattern(
  name: string,
  otherwise: string,
  change: (blocks: readonly Block[], rewriter: Rewriter) => readonly Block[],
): Pattern {
  return definePattern({
    name,
    root: FuncOp,
    rewrite({ op, body: { blocks } }, rewriter) {
      const changed = blocks.length > 1 ? change(blocks, rewriter) : blocks;
      const isSame = changed.length === blocks.length && changed.every((block, i) => block === blocks[i]);
      return isSame ? noMatch(otherwise) : updateTo(op.with({ regions: [new Region(changed)] }));
    },
  });
}

const joinStraightLines = blocksPattern(
  "join-straight-lines",
  "every block that can be reached is the entry or a meeting point",
  (blocks, rewriter) => {
    const entries = entriesOf(blocks);
    const isSole = (branches: readonly Operation[] = []): boolean =>
      branches.length === 1 && BranchOp.is(branches[0]);
    const joinable = new Map(
      blocks.filter(({ label }) => isSole(entries.get(label))).map((block) => [block.label, block]),
    );
    const absorbed = new Set<Block>();
    const extend = (head: Block): Block => {
      const operations = [...head.operations];
      for (;;) {
        const branch = BranchOp.match(operations.at(-1));
        const next = branch && joinable.get(branch.dest);
        if (!branch || !next)
          return operations.at(-1) === lastOf(head) ? head : head.withOperations(operations);
        for (const [i, argument] of next.arguments.entries())
          rewriter.replaceUses(argument, branch.destOperands[i]);
        operations.pop();
        for (const moved of next.operations) operations.push(moved);
        absorbed.add(next);
      }
    };
    const extended = blocks.map((block) => (joinable.has(block.label) ? block : extend(block)));
    return extended.filter((block) => !absorbed.has(block));
  },
);

const bypassEmptyBlocks = blocksPattern(
  "bypass-empty-blocks",
  "no edge leads to a block that only jumps on",
  (blocks, rewriter) => {
    const onlyJumps = ({ arguments: args, operations: [jump] }: Block): boolean =>
      BranchOp.is(jump) &&
      args.every((value) => rewriter.useCount(value) === jump.operands.filter((it) => it === value).length);
    const empty = new Map(blocks.filter(onlyJumps).map((block) => [block.label, block]));
    const bypass = (edge: Edge): Edge => {
      const passed = empty.get(edge.dest);
      const jump = passed && BranchOp.view(lastOf(passed));
      // A chain is shortened from its end, so an endless loop of jumps stays.
      if (!passed || !jump || empty.has(jump.dest)) return edge;
      const operands = jump.destOperands.map(
        (value) => edge.operands[passed.arguments.indexOf(value)] ?? value,
      );
      return { dest: jump.dest, operands };
    };
    return blocks.map((block) => mapEdges(block, bypass));
  },
);

const dropUnusedBlockArguments = blocksPattern(
  "drop-unused-block-arguments",
  "every block argument is used",
  (blocks, rewriter) => {
    const entries = entriesOf(blocks);
    const kept = new Map<BlockLabel, boolean[]>();
    for (const { label, arguments: args } of blocks.slice(1)) {
      const isUsed = args.map((value) => rewriter.useCount(value) > 0);
      if (isUsed.includes(false) && entries.get(label)?.every(isOurs)) kept.set(label, isUsed);
    }
    const slimmer = (label: BlockLabel, values: readonly Value[]): Value[] =>
      values.filter((_, i) => kept.get(label)?.[i]);
    return blocks.map((original) => {
      const block = mapEdges(original, (edge) =>
        kept.has(edge.dest) ? { dest: edge.dest, operands: slimmer(edge.dest, edge.operands) } : edge,
      );
      return kept.has(block.label)
        ? new Block(slimmer(block.label, block.arguments), block.operations, block.label)
        : block;
    });
  },
);

/** A block that one edge of a cf.cond_br alone leads to knows that condition. */
const skipRepeatedTest = blocksPattern(
  "skip-repeated-test",
  "no branch repeats the test that led to it",
  (blocks) => {
    const entries = entriesOf(blocks);
    return blocks.map((block) => {
      const [entry, another] = entries.get(block.label) ?? [];
      const [earlier, test] = [CondBranchOp.match(entry), CondBranchOp.match(lastOf(block))];
      if (!test || another || earlier?.condition !== test.condition) return block;
      const taken =
        earlier.trueDest === block.label
          ? { dest: test.trueDest, destOperands: test.trueDestOperands }
          : { dest: test.falseDest, destOperands: test.falseDestOperands };
      return block.withOperations(block.operations.with(-1, BranchOp.build(taken, test.op.location)));
    });
  },
);

export const blockPatterns: readonly Pattern[] = [
  joinStraightLines,
  skipRepeatedTest,
  bypassEmptyBlocks,
  dropUnusedBlockArguments,
];
