import { entryBlock, FuncOp } from "../dialects/func/index.ts";
import { LaunchAddressOp, LaunchTensorMapOp, readOnlyAttribute } from "../dialects/launch/index.ts";
import { MemRefType, NoMemoryEffect, type Operation, Terminator, UseIndex, type Value } from "../ir/index.ts";

function onlyReads(op: Operation, memref: Value): boolean {
  // Whatever gets the address or an alias could write through it.
  if (LaunchAddressOp.is(op) || LaunchTensorMapOp.match(op)?.store) return false;
  if (
    op.hasTrait(Terminator) ||
    op.regions.length > 0 ||
    op.results.some(({ type }) => MemRefType.is(type))
  ) {
    return false;
  }
  if (op.hasTrait(NoMemoryEffect)) return true;
  const effects = op.definition.spec.effects?.(op.definition.view(op));
  return effects?.every(({ kind, value = memref }) => kind === "read" || value !== memref) ?? false;
}

/** Whether a function is known to leave a memref argument as it is: by its mark, or else by its uses. */
export function isReadOnly(func: Operation, position: number): boolean {
  if (FuncOp.view(func).arg_attrs?.[position][readOnlyAttribute]) return true;
  const memref = entryBlock(func).arguments[position];
  return UseIndex.of(func)
    .users(memref)
    .every((user) => onlyReads(user, memref));
}
