/** Gives each `tile.gemm` to the fastest instruction that can take it, and says why when that is not the chip's best. */

import { TruncFOp } from "../../dialects/arith/index.ts";
import { FuncOp } from "../../dialects/func/index.ts";
import { mmaTypes } from "../../dialects/nvgpu/mma-types.ts";
import { elementOf, factorTypes, GemmOp, isValueOperand } from "../../dialects/tile/index.ts";
import { mapGrids } from "../../dialects/tile/scope.ts";
import { Builder, emitRemark, FloatType, f32, hasType, TensorType, type Value } from "../../ir/index.ts";
import { boolOption, definePass } from "../../pass-manager/index.ts";
import { targets } from "../../targets/index.ts";
import { targetOption } from "../target-option.ts";
import { contextOf } from "./loops/grid-pass.ts";
import { gridPins } from "./loops/pins.ts";
import { Sweep } from "./loops/sweep.ts";
import { expand, isPlain, isScaled, objectionToScales, withValidMetadata } from "./mmas/expansions.ts";
import { createGemm, type Gemm, type Instruction, type Site, staged, widen } from "./mmas/instruction.ts";
import { mmaSync } from "./mmas/mma-sync.ts";
import { tcgen05 } from "./mmas/tcgen05.ts";
import { wgmma } from "./mmas/wgmma.ts";

function objectionToTensorCores(gemm: Gemm): string | undefined {
  const { a, b } = factorTypes(gemm);
  const types = mmaTypes(a, b, gemm.c.type.element);
  if (typeof types === "string") return types;
  return types.a === "tf32" && !gemm.precision
    ? "f32 inputs stay exact unless the op says precision(tf32)"
    : undefined;
}

/** The same MMA summed in f32, if that is all that keeps it off the tensor cores. */
function summedInF32(gemm: Gemm, sweep: Sweep): Gemm | undefined {
  const [a, b, { element }] = [elementOf(gemm.a), elementOf(gemm.b), gemm.c.type];
  const helps = typeof mmaTypes(a, b, element) === "string" && typeof mmaTypes(a, b, f32) !== "string";
  if (!helps || !FloatType.is(element) || element.width >= f32.width) return undefined;
  const c = widen(sweep.builder, gemm.c, f32);
  return hasType(c, TensorType) ? { ...gemm, c } : undefined;
}

/** The result, or undefined if the op is right as it is. */
function select(
  gemm: Gemm,
  instructions: readonly Instruction[],
  site: Site,
  sweep: Sweep,
): Value | undefined {
  const { builder } = sweep;
  const { location } = gemm.op;
  const multiply = (simpler: Gemm): Value =>
    select(simpler, instructions, site, sweep) ?? createGemm(builder, simpler);
  const wider = summedInF32(gemm, sweep);
  if (wider) return builder.create(TruncFOp, { source: multiply(wider), result: gemm.c.type }).result;
  const objection = objectionToTensorCores(gemm);
  const isDirect = gemm.metadata ? elementOf(gemm.a) !== f32 : isScaled(gemm) && !objectionToScales(gemm);
  if (!isPlain(gemm) && (objection || !isDirect)) return expand(builder, gemm, multiply);
  if (objection) {
    emitRemark(location, `this MMA uses FMAs, not tensor cores: ${objection}`);
    if (![gemm.a, gemm.b].some(isValueOperand)) return undefined;
    return createGemm(builder, staged(gemm, { a: true, b: true }, builder));
  }
  const objections = instructions.map((it) => {
    const trial = it.prepare?.(gemm, new Builder()) ?? gemm;
    return it.objection(staged(trial, it.stages(trial, site)), site);
  });
  const chosen = instructions[objections.indexOf(undefined)];
  if (!objections.includes(undefined)) {
    emitRemark(location, `this MMA is spelled out as plain ones: ${objections[0]}`);
    return expand(builder, gemm, multiply);
  }
  if (objections[0])
    emitRemark(location, `this MMA uses ${chosen.name}, not ${instructions[0].name}: ${objections[0]}`);
  const prepared = chosen.prepare?.(gemm, builder) ?? gemm;
  return chosen.emit(staged(prepared, chosen.stages(prepared, site), builder), site, sweep);
}

export const selectMmasPass = definePass({
  name: "tile-select-mmas",
  summary:
    "Turns each tile.gemm into tcgen05, wgmma or mma.sync, or leaves it for FMAs with its operands in shared memory.",
  anchor: FuncOp,
  options: {
    target: targetOption,
    asyncMma: boolOption(true, "Use wgmma or tcgen05 where the chip has it"),
  },
  run(func, { target, asyncMma }) {
    const { features } = targets[target];
    return mapGrids(func, (grid) => {
      const mayBeAsync = gridPins.asyncMma.of(grid.op) ?? asyncMma;
      const instructions = [
        ...(mayBeAsync && features.has("tcgen05") ? [tcgen05] : []),
        ...(mayBeAsync && features.has("wgmma") ? [wgmma] : []),
        mmaSync,
      ];
      const selected = Sweep.over(grid, (op, sweep) => {
        const gemm = GemmOp.match(op);
        const result =
          gemm &&
          select(
            withValidMetadata(sweep.builder, gemm),
            instructions,
            { ...contextOf(func, target), grid, warps: sweep.warps },
            sweep,
          );
        return result && sweep.replace(op, [result]);
      });
      return gridPins.foldAccumulators.set(gridPins.asyncMma.set(selected, undefined), undefined);
    });
  },
});
