import { arithToLlvmPass } from "../conversion/arith-to-llvm/to-llvm.ts";
import { legalizeForPtxPass } from "../conversion/llvm-to-ptx/legalize.ts";
import { mathToLlvmPass } from "../conversion/math-to-llvm/to-llvm.ts";
import { scfToLlvmPass } from "../conversion/scf-to-llvm/to-llvm.ts";
import { csePass, definePipeline } from "../pass-manager/index.ts";
import { convertBitFieldsPass } from "../transforms/scalar/convert-bit-fields.ts";
import { hoistAddressesPass } from "../transforms/scalar/hoist-addresses.ts";
import { narrowIndexPass } from "../transforms/scalar/narrow-index.ts";
import { targetOption } from "../transforms/target-option.ts";

export const scalarsToLlvmPipeline = definePipeline({
  name: "scalars-to-llvm",
  summary: "Takes outlined kernels to the thread level: scf around llvm and ptx ops that the chip has.",
  options: { target: targetOption },
  steps: ({ target }) => [
    narrowIndexPass,
    mathToLlvmPass,
    arithToLlvmPass,
    legalizeForPtxPass.with({ target }),
    hoistAddressesPass,
    csePass,
  ],
});

export const toLlvmPasses = [
  convertBitFieldsPass,
  narrowIndexPass,
  mathToLlvmPass,
  arithToLlvmPass,
  legalizeForPtxPass,
  scalarsToLlvmPipeline,
  scfToLlvmPass,
];
