import { FuncOp } from "../../dialects/func/index.ts";
import {
  AllocOp,
  CopyOp,
  GemmOp,
  keptSizes,
  LoadOp,
  resolved,
  resolveTensorAccess,
  sharedType,
  whole,
} from "../../dialects/tile/index.ts";
import { type Grid, mapGrids } from "../../dialects/tile/scope.ts";
import { type Operation, UseIndex, type Value } from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { Sweep } from "./loops/sweep.ts";

function stageOperands(grid: Grid): Operation {
  const uses = UseIndex.of(grid.op);
  const isOnlyMultiplied = (value: Value): boolean =>
    uses.users(value).length > 0 &&
    uses.users(value).every((user) => (GemmOp.match(user)?.c ?? value) !== value);
  return Sweep.over(grid, (op, sweep) => {
    const load = LoadOp.match(op);
    if (!load || !isOnlyMultiplied(load.result)) return false;
    const { shape, element } = load.result.type;
    const { region } = resolved(resolveTensorAccess(load.source, shape));
    // With run-time sizes a load gives zeros where a copy would leave the buffer as it was.
    if (region.space !== "global" || keptSizes(region).some((size) => typeof size !== "number")) return false;
    const { result } = sweep.builder.create(
      AllocOp,
      { result: sharedType(shape, element) },
      { name: load.result.name },
    );
    sweep.builder.create(CopyOp, { source: load.source, destination: whole(result) });
    return sweep.replace(op, [result]);
  });
}

export const stageOperandsPass = definePass({
  name: "tile-stage-operands",
  summary:
    "Turns a load from global memory that only feeds products into a copy to shared memory, which can be pipelined.",
  anchor: FuncOp,
  options: {},
  run: (func) => mapGrids(func, stageOperands),
});
