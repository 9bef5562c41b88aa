/**
 * A tile is loaded whole before its MMA starts, which for a large operand takes more registers than a
 * thread has. This pass moves each shared-memory load that feeds an `mma.sync`, with the arithmetic between
 * them, down to its first use. ptxas then hoists as many loads as its registers allow.
 */

import { FuncOp } from "../../dialects/func/index.ts";
import { LdmatrixOp, LdOp, MmaOp, ShflOp } from "../../dialects/ptx/index.ts";
import {
  type Block,
  effectsOf,
  findOp,
  flatMapBlock,
  isEffectFree,
  mapBlocks,
  type Operation,
  type Value,
} from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";

function isSharedLoad(op: Operation): boolean {
  return LdmatrixOp.is(op) || (LdOp.match(op)?.space === "shared" && LdOp.view(op).order === undefined);
}

/** The ops that may move: those that an mma's A or B is computed from. */
function operandSlice(block: Block): Set<Operation> {
  const wanted = new Set<Value>();
  const slice = new Set<Operation>();
  for (const op of block.operations.toReversed()) {
    const mma = MmaOp.match(op);
    if (mma) for (const value of [...mma.a, ...mma.b]) wanted.add(value);
    else if (op.regions.length === 0 && op.results.some((result) => wanted.has(result))) {
      if (isSharedLoad(op)) slice.add(op);
      else if (isEffectFree(op)) {
        slice.add(op);
        for (const value of op.operands) wanted.add(value);
      }
    }
  }
  // Only what starts at a load is worth moving.
  const loaded = new Set<Value>();
  for (const op of block.operations) {
    if (slice.has(op) && (isSharedLoad(op) || op.operands.some((value) => loaded.has(value))))
      for (const result of op.results) loaded.add(result);
    else slice.delete(op);
  }
  return slice;
}

/** Whether a waiting load may pass the op. */
function letsLoadsPass(op: Operation): boolean {
  if (op.regions.length > 0 || op.results.length === 0) return false;
  return MmaOp.is(op) || ShflOp.is(op) || (effectsOf(op)?.every(({ kind }) => kind === "read") ?? false);
}

function sinkInBlock(block: Block): Block {
  const slice = operandSlice(block);
  if (slice.size === 0) return block;
  const waiting = new Map<Value, Operation>();
  const ordered: Operation[] = [];
  const emit = (op: Operation | undefined): void => {
    if (!op) return;
    for (const result of op.results) waiting.delete(result);
    for (const value of op.operands) emit(waiting.get(value));
    ordered.push(op);
  };
  const flush = (): void => {
    for (const op of waiting.values()) emit(op);
  };
  for (const op of block.operations) {
    if (slice.has(op)) for (const result of op.results) waiting.set(result, op);
    else {
      if (!letsLoadsPass(op)) flush();
      emit(op);
    }
  }
  flush();
  return ordered.every((op, i) => op === block.operations[i]) ? block : block.withOperations(ordered);
}

function sinkBelow(op: Operation): Operation {
  return mapBlocks(op, (block) => sinkInBlock(flatMapBlock(block, sinkBelow)));
}

export const sinkMmaOperandsPass = definePass({
  name: "ptx-sink-mma-operands",
  summary: "Moves the shared-memory loads of mma.sync operands down to their first use, to save registers.",
  anchor: FuncOp,
  run: (func) => (findOp(func, (op) => MmaOp.is(op)) ? sinkBelow(func) : func),
});
