import * as arith from "../../dialects/arith/index.ts";
import { type BarrierFields, MBARRIER_BYTES } from "../../dialects/mbarrier/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { i32, UnrealizedConversionCastOp, type Value } from "../../ir/index.ts";
import type { ThreadBuilder } from "./index.ts";

/** A lowered group is the address of its first barrier. */
function groupAddress(t: ThreadBuilder, group: Value): Value {
  return t.once(
    `group ${group.id}`,
    () => t.create(UnrealizedConversionCastOp, { inputs: [group], outputs: [i32] }).outputs[0],
  );
}

/** Where a barrier lies in this block, or in the block of `rank`. */
export function barrierAddress(
  t: ThreadBuilder,
  { group, slot }: BarrierFields,
  rank?: Value,
): { readonly address: Value; readonly offset: number } {
  const local = groupAddress(t, group);
  // Mapping the group rather than the slot lets the mapping leave a loop.
  const first = rank
    ? t.once(`mapa ${local.id} ${rank.id}`, () => t.create(ptx.MapaOp, { address: local, rank }).result)
    : local;
  const distance = t.int(slot, group.type.size - 1).times(MBARRIER_BYTES);
  const address = distance.isConstant ? first : t.binary(arith.AddIOp, first, t.i32(distance.variablePart));
  return { address, offset: distance.constant };
}
