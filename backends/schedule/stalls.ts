/** The places in a kernel's loops where warps stand still, each with its cause. */

import * as arith from "../../dialects/arith/index.ts";
import { WgmmaOp, WgmmaWaitOp } from "../../dialects/nvgpu/index.ts";
import type { Index } from "../../dialects/tile/index.ts";
import { AllocOp, accessesOf, LoadOp, StoreOp } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import { type Operation, TensorType, UseIndex, walk } from "../../ir/index.ts";
import { Dependences } from "../../transforms/schedule/loops/dependences.ts";
import { handlesTensors } from "./costs.ts";
import { isInLoop } from "./iterations.ts";

export interface Stall {
  readonly at: Operation;
  readonly cause: string;
}

function blockingLoad(op: Operation, grid: Grid, uses: UseIndex): string | undefined {
  const accesses = accessesOf(op);
  const read = accesses.find(({ kind, region }) => kind === "read" && region.space === "global");
  if (!read) return undefined;
  const isWritten = Dependences.of(grid.op).writersOf(read.region.buffer).length > 0;
  if (isWritten) return "this load blocks: the grid also writes what it reads";
  if (read.completion) {
    const isFixed = (offset: Index): boolean =>
      typeof offset === "number" || arith.ConstantOp.is(uses.definingOp(offset));
    const hasOneSlot = accesses.some(
      ({ region }) => region.space === "shared" && region.offsets.every(isFixed),
    );
    return hasOneSlot ? "this load cannot run ahead: its buffer has one slot" : undefined;
  }
  if (accesses.length > 1) return "this copy blocks: neither TMA nor cp.async can take it";
  if (!op.results.some(({ type }) => TensorType.is(type))) return undefined;
  return LoadOp.is(op)
    ? "this load blocks: it is not prefetched, which needs 'prefetch', rows aligned to 4 bytes, and an address known ahead"
    : "this load blocks: only gathers of whole rows run ahead";
}

function exposedMma(op: Operation, uses: UseIndex): string | undefined {
  const operations = WgmmaOp.is(op) ? (uses.placeOf(op)?.block.operations ?? []) : [];
  const isWork = (it: Operation): boolean => WgmmaOp.is(it) || handlesTensors(it);
  const next = operations.slice(operations.indexOf(op) + 1).find((it) => WgmmaWaitOp.is(it) || isWork(it));
  return WgmmaWaitOp.match(next)?.pending === 0
    ? "these warps wait for this MMA at once: their next work needs its result, or more registers"
    : undefined;
}

function roundTrip(op: Operation, uses: UseIndex): string | undefined {
  const users = AllocOp.is(op) ? uses.users(op.results[0]) : [];
  const isScratch =
    users.some((it) => StoreOp.is(it)) && users.every((it) => StoreOp.is(it) || LoadOp.is(it));
  return isScratch
    ? "a tensor goes through shared memory here: its elements move between threads"
    : undefined;
}

export function stallsOf(grid: Grid): Stall[] {
  const uses = UseIndex.of(grid.op);
  const stalls: Stall[] = [];
  walk(grid.body, (op) => {
    const repeats = isInLoop(op, grid);
    const cause =
      roundTrip(op, uses) ?? (repeats ? (blockingLoad(op, grid, uses) ?? exposedMma(op, uses)) : undefined);
    if (cause) stalls.push({ at: op, cause });
  });
  return stalls;
}
