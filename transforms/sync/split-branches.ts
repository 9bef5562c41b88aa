/**
 * Lifts barriers out of branches that only some threads take:
 *
 *     if c { A; tile.sync; B }     becomes     %v = if c { A; yield } else { zeros };  tile.sync;  if c { B }
 *
 * The else side starts in the piece where the other ends, so the statements keep their order.
 */

import { CmpIOp } from "../../dialects/arith/compare-ops.ts";
import { constant } from "../../dialects/arith/index.ts";
import { IndexSwitchOp } from "../../dialects/scf/branches.ts";
import { IfOp, YieldOp } from "../../dialects/scf/index.ts";
import { SyncOp } from "../../dialects/tile/index.ts";
import { PerThreadOp } from "../../dialects/tile/ops/structure.ts";
import {
  Block,
  Builder,
  flatMapBlock,
  freeValues,
  mapBlocks,
  type Operation,
  substitute,
  typesOf,
  type Value,
} from "../../ir/index.ts";
import type { ViewOf } from "../../ir/op-definition.ts";
import { replaceOps } from "../../ir/replace-ops.ts";

/** The ops of a branch, cut at its barriers. */
function piecesOf(block: Block | undefined): Operation[][] {
  const pieces: Operation[][] = [[]];
  for (const op of block?.operations ?? []) {
    if (SyncOp.is(op)) pieces.push([]);
    else pieces[pieces.length - 1].push(op);
  }
  return pieces;
}

function splitBranch(op: Operation): Operation[] | undefined {
  const { condition, thenBlock, elseBlock } = IfOp.view(op);
  const [taken, other] = [piecesOf(thenBlock), piecesOf(elseBlock)];
  const count = taken.length + other.length - 1;
  if (count === 1) return undefined;
  const idle = (pieces: readonly Operation[][]): Operation[][] => pieces.slice(1).map(() => []);
  const sides = [
    [...taken, ...idle(other)],
    [...idle(taken), ...other],
  ];
  // Both sides yield in the last piece, which keeps the op's results.
  sides[0][count - 1].push(...sides[0][taken.length - 1].splice(-1));
  const builder = new Builder(op.location);
  const passed = new Map<Value, Value>();
  const current = (ops: readonly Operation[]): Operation[] => ops.map((nested) => substitute(nested, passed));
  for (let at = 0; at < count - 1; at++) {
    const usedLater = new Set(
      freeValues(
        new Block(
          [],
          sides.flatMap((side) => side.slice(at + 1).flat()),
        ),
      ),
    );
    const made = sides.map((side) =>
      side[at].flatMap(({ results }) => results.filter((value) => usedLater.has(value))),
    );
    const live = made.flat();
    const [first, second] = sides.map((side, i) =>
      builder.block([], () => {
        builder.insertAll(current(side[at]));
        const values = live.map((value) =>
          made[i].includes(value) ? value : constant(builder, 0, value.type),
        );
        builder.create(YieldOp, { values });
      }),
    );
    const { results } = builder.create(IfOp, {
      condition,
      thenBlock: first,
      elseBlock: second,
      results: typesOf(live),
    });
    for (const [i, value] of live.entries()) passed.set(value, results[i]);
    builder.create(SyncOp, {});
  }
  const [first, second] = sides.map((side) => new Block([], current(side[count - 1])));
  builder.insert(IfOp.update(op, { thenBlock: first, elseBlock: elseBlock && second }));
  return builder.take();
}

/** Splits the branches on `varying` conditions, and all the branches inside those. */
export function liftBarriersOutOfBranches(
  root: Operation,
  varying: ReadonlySet<Value>,
  diverged = false,
): Operation {
  return mapBlocks(root, (block) =>
    flatMapBlock(block, (op) => {
      const branch = IfOp.match(op);
      const splits = branch !== undefined && (diverged || varying.has(branch.condition));
      const lifted = liftBarriersOutOfBranches(op, varying, splits);
      return (splits ? splitBranch(lifted) : undefined) ?? lifted;
    }),
  );
}

function buildBranches(builder: Builder, view: ViewOf<typeof IndexSwitchOp>, at = 0): readonly Value[] {
  const { arg, cases, caseBlocks, defaultBlock, results } = view;
  const rhs = constant(builder, cases[at], arg.type);
  const condition = builder.create(CmpIOp, { predicate: "eq", lhs: arg, rhs }).result;
  const elseBlock =
    at + 1 === cases.length
      ? defaultBlock
      : builder.block([], () => builder.create(YieldOp, { values: buildBranches(builder, view, at + 1) }));
  return builder.create(IfOp, { condition, thenBlock: caseBlocks[at], elseBlock, results: typesOf(results) })
    .results;
}

/** Turns each `scf.index_switch` of per-thread code into branches, which can be split. */
export function expandSwitches(root: Operation): Operation {
  const expand = (op: Operation, builder: Builder): readonly Value[] | undefined => {
    const view = IndexSwitchOp.match(op);
    return view?.cases.length ? buildBranches(builder, view) : undefined;
  };
  return mapBlocks(root, (block) =>
    flatMapBlock(block, (op) => (PerThreadOp.is(op) ? replaceOps(op, expand) : expandSwitches(op))),
  );
}
