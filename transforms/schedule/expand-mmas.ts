import { GemmOp } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import type { Operation, Value } from "../../ir/index.ts";
import { collect, emitRemark } from "../../ir/index.ts";
import { UseIndex } from "../../ir/use-index.ts";
import { eliminateDeadCode } from "../../rewrites/dce.ts";
import type { Target } from "../../targets/index.ts";
import type { Context } from "./loops/grid-pass.ts";
import { defineGridPass } from "./loops/grid-pass.ts";
import { gridPins } from "./loops/pins.ts";
import { Sweep } from "./loops/sweep.ts";
import {
  expand,
  isPlain,
  isScaled,
  objectionToScales,
  withPackedOperands,
  withSidesLoaded,
} from "./mmas/expansions.ts";
import type { Gemm } from "./mmas/instruction.ts";
import { createGemm } from "./mmas/instruction.ts";
import { objectionToTmemScales } from "./mmas/tcgen05.ts";
import { foldPermutes } from "./normalize/fold-mmas.ts";

/** Decides, before the loops are scheduled, which MMAs the chip takes as they are, and spells the others out. */

/** Why the scales of this MMA must be applied in registers, if they must. */
export function objectionToScaledMma(
  gemm: Gemm,
  { features, name }: Target,
  mayBeAsync: boolean,
): string | undefined {
  if (features.has("scaledMmaSync")) return objectionToScales(gemm);
  if (!features.has("tcgen05") || !mayBeAsync) return `${name} has no instruction for that here`;
  return objectionToScales(gemm) ?? objectionToTmemScales(gemm);
}

function expandMmas(grid: Grid, { target }: Context): Operation {
  if (collect(grid.op, GemmOp).every(isPlain)) return grid.op;
  const uses = UseIndex.of(grid.op);
  const mayBeAsync = gridPins.asyncMma.of(grid.op) ?? true;
  const expanded = Sweep.over(grid, (op, sweep) => {
    const { builder } = sweep;
    const multiply = (gemm: Gemm): Value => {
      if (isPlain(gemm)) return createGemm(builder, gemm);
      if (gemm.metadata) return createGemm(builder, withSidesLoaded(builder, gemm));
      const objection = isScaled(gemm) && objectionToScaledMma(gemm, target, mayBeAsync);
      if (objection && target.features.has("fp4"))
        emitRemark(op.location, `this MMA applies its scales in registers: ${objection}`);
      if (objection !== undefined) return expand(builder, gemm, multiply);
      // tcgen05.cp takes interleaved scales straight from shared memory.
      const isCopied = gemm.interleaved && target.features.has("tcgen05");
      return createGemm(
        builder,
        withPackedOperands(builder, isCopied ? gemm : withSidesLoaded(builder, gemm), uses),
      );
    };
    const gemm = GemmOp.match(op);
    return gemm && !isPlain(gemm) && sweep.replace(op, [multiply(GemmOp.view(foldPermutes(gemm, uses)))]);
  });
  return eliminateDeadCode(expanded);
}

export const expandMmasPass = defineGridPass(
  "tile-expand-mmas",
  "Spells out batched MMAs, and the 4-bit and block-scaled ones that the chip's tensor cores do not take, as plain ones.",
  expandMmas,
);
