/**
 * Lifts barriers out of branches that only some threads take:
 *
 *     if c { A; tile.sync; B }     becomes     %v = if c { A; yield } else { zeros };  tile.sync;  if c { B }
 */

import { constant } from "../../dialects/arith/index.ts";
import { IfOp, YieldOp } from "../../dialects/scf/index.ts";
import { SyncOp } from "../../dialects/tile/index.ts";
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
  const cut = [piecesOf(thenBlock), piecesOf(elseBlock)];
  const count = Math.max(...cut.map(({ length }) => length));
  if (count === 1) return undefined;
  // Both sides end together, in the branch that keeps the op's results.
  const sides = cut.map((pieces) => [...Array<Operation[]>(count - pieces.length).fill([]), ...pieces]);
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
