/**
 * Keeps the tensor cores busy, in four steps:
 *
 *   in-flight.ts      a loop whose MMAs only feed each other never waits for the latest
 *   rotate.ts         in any other loop, the last MMA may move into the next iteration
 *   hold-operands.ts  a narrow MMA's A stays in registers, if the loop does not change it
 *   order.ts          every block issues its MMAs early, and waits for each at its first use
 *
 * The last three take registers, so each is done only where pressure.ts finds room.
 */

import { registersAtEntry, SCALAR_REGISTERS } from "../../analysis/register-pressure.ts";
import { entryRegisters } from "../../analysis/role-registers.ts";
import { WgmmaOp, WgmmaWaitOp } from "../../dialects/nvgpu/index.ts";
import { ForOp } from "../../dialects/scf/index.ts";
import { GetOp, GridOp, LoadOp, RoleOp } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import { warpsOf } from "../../dialects/tile/scope.ts";
import {
  type Block,
  bodyOf,
  collect,
  findOp,
  flatMapBlock,
  LoopLike,
  mapBlocks,
  mapOps,
  type Operation,
  terminatorOf,
  UseIndex,
} from "../../ir/index.ts";
import type { Context } from "./loops/grid-pass.ts";
import { defineGridPass } from "./loops/grid-pass.ts";
import { gridPins } from "./loops/pins.ts";
import { peakRegisters } from "./loops/pressure.ts";
import { splitDoubled } from "./loops/registers.ts";
import { Sweep } from "./loops/sweep.ts";
import { graphOf, type Node, waitAfter } from "./mmas/graph.ts";
import { holdOperand } from "./mmas/hold-operands.ts";
import { keepInFlight } from "./mmas/in-flight.ts";
import { mmaLoopOf } from "./mmas/mma-loop.ts";
import { applyOrder, orderAroundMmas, POLICIES } from "./mmas/order.ts";
import { skipRescaling } from "./mmas/rescaling.ts";
import type { Rotated } from "./mmas/rotate.ts";
import { rotate } from "./mmas/rotate.ts";

/** ptxas gets by with these. The program's own order is then seldom better off: it holds loads long before their use. */
const FEWEST_SCALAR_REGISTERS = 16;
/** Holding an operand gains little, so it leaves enough that nothing comes near to spilling. */
const UNHURRIED_SCALAR_REGISTERS = 32;

/**
 * Where only registers keep a block's MMAs apart, ptxas runs one under the arithmetic on another. That gains, unless the
 * arithmetic needs a load: it then puts off so much that it spills.
 */
function heldInOrder(operations: readonly Operation[], nodes: readonly Node[]): Operation[] {
  const behindMmas = new Set<Node>();
  for (const node of nodes)
    if ([...node.after].some((earlier) => earlier.wait || behindMmas.has(earlier))) behindMmas.add(node);
  if (!operations.some((op) => LoadOp.is(op) || GetOp.is(op)) || [...behindMmas].some(({ wait }) => wait))
    return [...operations];
  const firstWait = operations.findIndex((op) => WgmmaWaitOp.is(op));
  return operations.map((op, i) =>
    i > firstWait && WgmmaOp.is(op) ? WgmmaOp.update(op, { inOrder: true }) : op,
  );
}

/** Those of a thread that runs the op's blocks. */
function registersIn(parent: Operation, uses: UseIndex): number {
  const around = [parent, ...uses.ancestors(parent)];
  const role = RoleOp.match(around.find((op) => RoleOp.is(op)));
  return role?.registers ?? registersAtEntry(warpsOf(around)?.blockWarps ?? 1);
}

/** Those that a block's tensors take, with its ops in this order. */
function registersTaken(block: Block, parent: Operation, uses: UseIndex): number {
  const { count = 1 } = warpsOf([parent, ...uses.ancestors(parent)]) ?? {};
  return peakRegisters(bodyOf(block), block, parent.hasTrait(LoopLike), count, uses);
}

/** A consumer ends up with fewer registers than its role suggests if ping-pong doubles it, or the grid has a limit. */
function registerCeiling(grid: Grid, { target }: Context): number {
  const roles = grid.body.operations.flatMap((op) => RoleOp.match(op) ?? []);
  const [consumers, producer] = roles;
  if (!producer || !gridPins.pingPongTiles.of(grid.op))
    return Math.max(entryRegisters(grid), ...roles.map(({ registers = 0 }) => registers));
  const { warps, handOver } = splitDoubled(consumers, producer, target);
  return handOver?.consumer ?? registersAtEntry(warps);
}

/** The best order of a block that fits in registers, and whether that is the eager one. */
function ordered(
  block: Block,
  parent: Operation,
  uses: UseIndex,
): { readonly block: Block; readonly isEager: boolean } {
  const { operations } = block;
  if (!operations.some((_, position) => waitAfter(operations, position))) return { block, isEager: false };
  const terminator = terminatorOf(block);
  const nodes = graphOf(block, parent, uses);
  let squeezed: readonly Operation[] | undefined;
  for (const policy of POLICIES) {
    const order = [...applyOrder(orderAroundMmas(nodes, policy)), ...(terminator ? [terminator] : [])];
    const left = registersIn(parent, uses) - registersTaken(block.withOperations(order), parent, uses);
    if (left >= SCALAR_REGISTERS) {
      const isEager = policy === "eager";
      return { block: block.withOperations(isEager ? order : heldInOrder(order, nodes)), isEager };
    }
    if (left >= FEWEST_SCALAR_REGISTERS) squeezed = order;
  }
  return { block: block.withOperations(heldInOrder(squeezed ?? operations, nodes)), isEager: false };
}

/** Whether the rotated loop has the registers to overlap its stages. Rotating gains nothing otherwise. */
function overlapsWell({ operations, results, induction }: Rotated, loop: Operation, grid: Grid): boolean {
  const trial = Sweep.over(grid, (op, sweep) => {
    if (op !== loop) return false;
    sweep.builder.insertAll(operations);
    return sweep.replace(op, results);
  });
  const uses = UseIndex.of(trial);
  const rotated = collect(trial, ForOp).find(({ body }) => body.arguments[0] === induction);
  return rotated !== undefined && ordered(rotated.body, rotated.op, uses).isEager;
}

function withHeldOperands(grid: Grid, context: Context): Operation {
  const uses = UseIndex.of(grid.op);
  return mapOps(grid.op, (op) => {
    const body = ForOp.match(op)?.body;
    if (!body || !uses.parent(op)) return undefined;
    const spare = (): number =>
      Math.min(registersIn(op, uses), registerCeiling(grid, context)) -
      registersTaken(ordered(body, op, uses).block, op, uses) -
      UNHURRIED_SCALAR_REGISTERS;
    const held = holdOperand(body, op, warpsOf(uses.ancestors(op))?.count ?? 1, spare, uses);
    return held && [...held.loads, ForOp.update(op, { body: held.body })];
  });
}

function overlapMmas(pinned: Grid, context: Context): Operation {
  const grid = GridOp.view(gridPins.overlap.set(pinned.op, undefined));
  if (!gridPins.overlap.of(pinned.op) || !findOp(grid.op, (op) => WgmmaOp.is(op))) return grid.op;
  const rotated = Sweep.over(grid, (op, sweep) => {
    const loop = ForOp.is(op) ? mmaLoopOf(ForOp.view(op), grid) : undefined;
    const results = loop && keepInFlight(loop, sweep.builder);
    if (results) return sweep.replace(op, results);
    const trial = loop && rotate(loop, context);
    if (!trial || !overlapsWell(trial, op, grid)) return false;
    sweep.builder.insertAll(trial.operations);
    return sweep.replace(op, trial.results);
  });
  const staged = withHeldOperands(GridOp.view(rotated), context);
  const uses = UseIndex.of(staged);
  const reorder = (op: Operation): Operation =>
    mapBlocks(op, (block) => {
      const warps = warpsOf([op, ...uses.ancestors(op)])?.count ?? 1;
      return flatMapBlock(skipRescaling(ordered(block, op, uses).block, warps, uses), reorder);
    });
  return reorder(staged);
}

export const overlapMmasPass = defineGridPass(
  "tile-overlap-mmas",
  "In a grid with `tile.overlap`, issues each wgmma as early as registers allow, and waits for it only at its first use.",
  overlapMmas,
);
