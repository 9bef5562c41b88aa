/** What may stand in a function's host part, in a grid and in `tile.per_thread`. */

import { ancestorsOf } from "../../analysis/steps.ts";
import type { GridTouches } from "../../analysis/touches.ts";
import { MbarrierGroupType } from "../../dialects/mbarrier/index.ts";
import * as memref from "../../dialects/memref/index.ts";
import { bufferInfo, Collective, GridOp, MultiprocessorsOp, SyncOp } from "../../dialects/tile/index.ts";
import { TmemViewOp } from "../../dialects/tmem/index.ts";
import { MemoryAccesses } from "../../interfaces/memory-accesses.ts";
import { Synchronizes } from "../../interfaces/synchronization.ts";
import {
  blocksOf,
  effectsOf,
  isEffectFree,
  NoMemoryEffect,
  type Operation,
  opError,
  TensorType,
  Terminator,
  type Value,
  walk,
} from "../../ir/index.ts";
import { elementTypeOf, FloatType, IntegerType } from "../../ir/types.ts";
import { findOp } from "../../ir/walk.ts";

const isTensor = ({ type }: Value): boolean => TensorType.is(type);
const isBuffer = ({ type }: Value): boolean => bufferInfo(type) !== undefined || MbarrierGroupType.is(type);

/** Every access names its buffer directly, so two buffers alias only where placement says so. */
function checkBufferOrigin(op: Operation): void {
  const passed = [...op.results, ...blocksOf(op).flatMap((block) => block.arguments)].find(isBuffer);
  if (!passed || TmemViewOp.is(op)) return;
  if (
    op.regions.length === 0 &&
    effectsOf(op)?.some(({ kind, value }) => kind === "allocate" && value === passed)
  )
    return;
  throw opError(
    op,
    `cannot choose or carry a buffer (${passed.type}); make one buffer and index a leading axis instead`,
  );
}

function runsOnDevice(op: Operation): boolean {
  if (op.hasTrait(NoMemoryEffect) || op.definition.dialect === "memref") return false;
  return op.hasTrait(Collective) || MemoryAccesses.has(op.definition) || Synchronizes.has(op.definition);
}

export function checkHostPart(func: Operation, hasGrids: boolean): void {
  walk(func, (op) => {
    if (op === func) return undefined;
    if (GridOp.is(op)) return "skip";
    if (runsOnDevice(op)) throw opError(op, "must stand inside a 'tile.grid'");
    if (!hasGrids) return undefined;
    checkBufferOrigin(op);
    const tensor = op.operands.find(isTensor);
    if (tensor && (op.hasTrait(Terminator) || !isEffectFree(op))) {
      throw opError(
        op,
        `cannot take ${tensor.type} outside a 'tile.grid': tensors live in a kernel's registers`,
      );
    }
    return undefined;
  });
}

export function checkStructured(grid: Operation): void {
  const branch = findOp(grid, (op) => op.successors.length > 0);
  if (branch)
    throw opError(
      branch,
      "branches between blocks, which is not supported in a grid; use 'scf.if', 'scf.for' or 'scf.while'",
    );
}

function checkWidths(op: Operation): void {
  if (op.definition.dialect !== "arith") return;
  const wide = op.results
    .map(({ type }) => elementTypeOf(type))
    .find((type) => (IntegerType.is(type) || FloatType.is(type)) && type.width > 64);
  if (wide) throw opError(op, `computes ${wide}, but numbers in a kernel have at most 64 bits`);
}

export function checkGridBody({ steps, divergence }: GridTouches): void {
  for (const step of steps.slice(1)) {
    const { op } = step;
    if (memref.AllocOp.is(op) || memref.DeallocOp.is(op) || MultiprocessorsOp.is(op)) {
      throw opError(op, "belongs in the host part, outside any 'tile.grid'");
    }
    if (op.results.length > 0 || op.regions.length > 0) checkBufferOrigin(op);
    checkWidths(op);
    if (!step.perThread) continue;
    const tensor = op.results.find(isTensor) ?? op.operands.find(isTensor);
    if (tensor) throw opError(op, `works on ${tensor.type}, but 'tile.per_thread' holds scalar code only`);
    const parting = SyncOp.is(op)
      ? ancestorsOf(step).find((outer) => divergence.divergent.has(outer))
      : undefined;
    if (parting) {
      throw opError(op, "needs all the threads of its role, but only some may reach it", [
        { location: parting.op.location, message: "the threads part here" },
      ]);
    }
  }
}
