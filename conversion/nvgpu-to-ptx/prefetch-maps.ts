/** Has each kernel fetch its tensor maps while it sets up barriers, so that the first copies need not wait. */

import * as arith from "../../dialects/arith/index.ts";
import { LaunchTensorMapOp } from "../../dialects/launch/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import * as scf from "../../dialects/scf/index.ts";
import { GridOp, WarpIdOp } from "../../dialects/tile/index.ts";
import { type Grid, mapGrids } from "../../dialects/tile/scope.ts";
import { Builder, collect, i32, type Operation } from "../../ir/index.ts";

function prefetchIn({ op, body, warps }: Grid): Operation {
  const maps = collect(op, LaunchTensorMapOp);
  if (maps.length === 0 || collect(op, ptx.PrefetchTensormapOp).length > 0) return op;
  const distinct = new Map(
    maps.map((map) => [
      [map.buffer.id, map.box, map.swizzle, map.wide, map.store, map.axes].join(";"),
      map.op,
    ]),
  );
  const builder = new Builder(op.location);
  // The first warp is busy initialising the barriers.
  const warp = { lhs: builder.create(WarpIdOp, {}).result, rhs: arith.constant(builder, warps - 1, i32) };
  scf.buildWhen(builder, builder.create(arith.CmpIOp, { predicate: "eq", ...warp }).result, () => {
    const guard = builder.create(ptx.ElectOp, {}).result;
    for (const map of distinct.values())
      builder.create(ptx.PrefetchTensormapOp, { map: builder.clone(map).results[0], guard });
  });
  return GridOp.update(op, { body: body.withOperations([...builder.take(), ...body.operations]) });
}

export function prefetchTensorMaps(func: Operation): Operation {
  return mapGrids(func, prefetchIn);
}
