/** Lets loops and branches carry a thread's registers in place of tensors. */

import { FuncOp } from "../../dialects/func/index.ts";
import { encodedLayout, RoleOp } from "../../dialects/tile/index.ts";
import { mapGrids } from "../../dialects/tile/scope.ts";
import type { DistributedType } from "../../interfaces/layout-needs.ts";
import { distributedTypesIn } from "../../interfaces/layout-needs.ts";
import { mapOps, type Operation, type Type } from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { applyConversion } from "../../rewrites/index.ts";
import { wordTypes } from "../thread/index.ts";

/** How many registers a type takes can depend on the warps, so each role is converted by itself. */
function splitIn(scope: Operation, warps: number, distributed: DistributedType): Operation {
  const convertType = (type: Type): Type[] | undefined => {
    const tensor = distributed.tensorOf(type, warps);
    return tensor && encodedLayout(tensor) && wordTypes(tensor);
  };
  return applyConversion(scope, { patterns: [], convertType, skip: (op) => RoleOp.is(op) });
}

export const splitCarriedTensorsPass = definePass({
  name: "tile-split-carried-tensors",
  summary: "Replaces each tensor that a loop or branch carries by the registers of one thread.",
  anchor: FuncOp,
  run(func, _, { registry }) {
    const distributed = distributedTypesIn(registry);
    return mapGrids(func, ({ op, warps }) =>
      mapOps(splitIn(op, warps, distributed), (nested) => {
        const role = RoleOp.match(nested);
        return role && splitIn(nested, role.endWarp - role.firstWarp, distributed);
      }),
    );
  },
});
