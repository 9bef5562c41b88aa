import { registersFor } from "../../analysis/register-pressure.ts";
import { ReduceAllOp } from "../../dialects/tile/ops/picking.ts";
import { ReduceOp, ScanOp } from "../../dialects/tile/ops/tensor.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import { warpsOf } from "../../dialects/tile/scope.ts";
import { MemoryAccesses } from "../../interfaces/memory-accesses.ts";
import { emitWarning } from "../../ir/diagnostics.ts";
import { walk } from "../../ir/index.ts";
import type { Operation } from "../../ir/operation.ts";
import { elementTypeOf, i1, TensorType } from "../../ir/types.ts";
import { UseIndex } from "../../ir/use-index.ts";
import { limits } from "../../targets/index.ts";

/** Warns of valid code that is seldom what its writer meant. */

/** Four times a thread's registers. */
const SLOW_TENSOR_REGISTERS = 1024;

function warnOfSummedBits(op: Operation): void {
  const sum = ReduceOp.match(op) ?? ScanOp.match(op) ?? ReduceAllOp.match(op);
  if (sum?.kind !== "add" || elementTypeOf(op.operands[0].type) !== i1) return;
  emitWarning(
    op.location,
    "a sum of i1 wraps at 2, so it is an exclusive or; to count, widen it first with arith.extui",
  );
}

export function warnOfTraps(grid: Grid): void {
  const uses = UseIndex.of(grid.op);
  let largest = { op: grid.op, registers: 0 };
  walk(grid.body, (op) => {
    warnOfSummedBits(op);
    // A constant or a broadcast may be large, and still take few registers.
    const tensors = op.results.map(({ type }) => type).filter(TensorType.is);
    if (tensors.length === 0 || !(MemoryAccesses.has(op.definition) || op.regions.length > 0)) return;
    const registers = registersFor(tensors, warpsOf(uses.ancestors(op))?.count ?? grid.warps);
    if (registers > largest.registers) largest = { op, registers };
  });
  if (largest.registers < SLOW_TENSOR_REGISTERS) return;
  emitWarning(
    largest.op.location,
    `this takes ${largest.registers} registers in each thread, which has ${limits.registersPerThread}, so it spills, and ptxas may take minutes; loop over smaller tiles, or use more warps`,
  );
}
