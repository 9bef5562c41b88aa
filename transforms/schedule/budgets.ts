/**
 * Each kernel's budget of shared and tensor memory. Scratch space is known only after layouts are chosen, so a plan
 * may turn out too large. Placement then revises the pins of that one grid, giving up what costs least, and the
 * schedule is made again.
 */

import { GemmOp } from "../../dialects/tile/index.ts";
import { mapGrids } from "../../dialects/tile/scope.ts";
import { canFold } from "../../dialects/tmem/index.ts";
import { collect, emitRemark, type Operation } from "../../ir/index.ts";
import { DoesNotFitError, definePass } from "../../pass-manager/index.ts";
import { gridPins, recordPin } from "./loops/pins.ts";

/** What a plan did with the shared memory that its kernel can do without. */
export interface Spending {
  /** What was left for choices, before any reserve. */
  readonly room: number;
  /** On second slots, without which no load runs ahead. */
  readonly onSecondSlots: number;
  readonly total: number;
}

/** Goes with a grid through the schedule, so that placement can tell which grid of the source to revise. */
export interface Budget extends Spending {
  readonly kernel: number;
  /** How many of `SACRIFICES` have been weighed. */
  readonly sacrifices: number;
}

const FIELDS = ["kernel", "sacrifices", "room", "onSecondSlots", "total"] as const;

export const budgetPin = recordPin<Budget>("tile.budget", FIELDS);

/** In order of what they cost. Rings lose their second slots after the cheap ones. */
const SACRIFICES = [
  { pin: gridPins.shareScratch, loss: "stores a tensor again for each of its slices" },
  { pin: gridPins.deferSums, loss: "adds its row sums across lanes in every iteration" },
  { pin: gridPins.prefetch, loss: "fetches only the operands of MMAs ahead" },
  { pin: gridPins.specialize, loss: "has no producer warp" },
  { pin: gridPins.asyncMma, loss: "uses mma.sync" },
  { pin: gridPins.findRectangles, loss: "gathers its MMAs' operands into registers, and uses mma.sync" },
] as const;

const CHEAP_SACRIFICES = 3;
/** The only one that saves tensor memory. */
const TMEM_SACRIFICE = SACRIFICES.findIndex(({ pin }) => pin === gridPins.asyncMma);

export function recordSpending(grid: Operation, spending: Spending): Operation {
  const budget = budgetPin.of(grid);
  return budget ? budgetPin.set(grid, { ...budget, ...spending }) : grid;
}

/** By how much a placed grid is over its limit. */
export type Excess = { readonly sharedBytes: number } | { readonly tmemColumns: number };

function reviseGrid(source: Operation, placed: Budget, excess: Excess): Operation {
  const budget = budgetPin.of(source) ?? placed;
  const sacrifice = (position: number): Operation =>
    position < budget.sacrifices || position >= SACRIFICES.length
      ? source
      : budgetPin.set(gridPins.reserve.set(SACRIFICES[position].pin.set(source, false), undefined), {
          ...budget,
          sacrifices: position + 1,
        });
  if ("tmemColumns" in excess) {
    const mayFold =
      gridPins.foldAccumulators.of(source) === undefined &&
      collect(source, GemmOp).some(({ c }) => canFold(c.type));
    return mayFold ? gridPins.foldAccumulators.set(source, true) : sacrifice(TMEM_SACRIFICE);
  }
  // Scratch space may go with the staging that needed it, so second slots are never given up in the same step.
  const least = placed.total > placed.onSecondSlots ? placed.onSecondSlots : -Infinity;
  const left = Math.max(placed.total - excess.sharedBytes, least);
  const reserve = placed.room - Math.max(left, 0);
  const canSpendLess = placed.total > 0 && reserve > (gridPins.reserve.of(source) ?? 0);
  const isCheapest = left >= placed.onSecondSlots || budget.sacrifices >= CHEAP_SACRIFICES;
  return canSpendLess && isCheapest ? gridPins.reserve.set(source, reserve) : sacrifice(budget.sacrifices);
}

/** Gives the error a revision, if the grid has a budget. */
export function withRevision(error: DoesNotFitError, grid: Operation, excess: Excess): DoesNotFitError {
  const placed = budgetPin.of(grid);
  if (!placed) return error;
  error.revise = (snapshot) =>
    mapGrids(snapshot, ({ op }) =>
      budgetPin.of(op)?.kernel === placed.kernel ? reviseGrid(op, placed, excess) : op,
    );
  return error;
}

/** Places every grid before it reports a misfit, so that one more attempt revises them all. */
export function placeEachGrid(root: Operation, place: (grid: Operation) => Operation): Operation {
  const misfits = new Map<number | Operation, DoesNotFitError>();
  const placed = mapGrids(root, ({ op }) => {
    try {
      return place(op);
    } catch (error) {
      if (!(error instanceof DoesNotFitError)) throw error;
      const kernel = budgetPin.of(op)?.kernel ?? op;
      if (!misfits.has(kernel)) misfits.set(kernel, error);
      return op;
    }
  });
  const [first] = misfits.values();
  if (!first) return placed;
  const revisions = [...misfits.values()].flatMap(({ revise }) => revise ?? []);
  first.revise = (snapshot) => revisions.reduce((op, revise) => revise(op), snapshot);
  throw first;
}

export const openBudgetsPass = definePass({
  name: "tile-open-budgets",
  summary: "Gives each grid a `tile.budget`, by which placement can have its plan revised until it fits.",
  run(root) {
    let kernel = 0;
    const unspent = { sacrifices: 0, room: 0, onSecondSlots: 0, total: 0 };
    return mapGrids(root, ({ op }) => budgetPin.set(op, { kernel: kernel++, ...unspent }));
  },
});

export const closeBudgetsPass = definePass({
  name: "tile-close-budgets",
  summary: "Removes each `tile.budget`, with a remark on what its kernel gave up in order to fit.",
  run: (root) =>
    mapGrids(root, ({ op }) => {
      const { sacrifices = 0 } = budgetPin.of(op) ?? {};
      // The cheap ones are tried on every kernel that is short of room, whether or not they change it.
      if (sacrifices > CHEAP_SACRIFICES)
        emitRemark(
          op.location,
          `to fit in the chip's memories, this kernel ${SACRIFICES[sacrifices - 1].loss}`,
        );
      return budgetPin.set(op, undefined);
    }),
});
