import { arithToLlvmPass } from "../dialects/arith/lowering/to-llvm.ts";
import { narrowIndexPass } from "../dialects/arith/transforms/narrow-index.ts";
import { legalizeForPtxPass } from "../dialects/llvm/transforms/legalize.ts";
import { mathToLlvmPass } from "../dialects/math/lowering/to-llvm.ts";
import { scfToLlvmPass } from "../dialects/scf/lowering/to-llvm.ts";
import { targetOption } from "../dialects/tile/support/target-option.ts";
import { csePass, definePipeline } from "../pass-manager/index.ts";

export const scalarsToLlvmPipeline = definePipeline({
  name: "scalars-to-llvm",
  summary: "Takes outlined kernels to the thread level: scf around llvm and ptx ops that the chip has.",
  options: { target: targetOption },
  steps: ({ target }) => [
    narrowIndexPass,
    mathToLlvmPass,
    arithToLlvmPass,
    legalizeForPtxPass.with({ target }),
    csePass,
  ],
});

export const toLlvmPasses = [
  narrowIndexPass,
  mathToLlvmPass,
  arithToLlvmPass,
  legalizeForPtxPass,
  scalarsToLlvmPipeline,
  scfToLlvmPass,
];
