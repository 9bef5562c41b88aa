import { ExtFOp, TruncFOp } from "../../dialects/arith/index.ts";
import { bufferInfo, CopyOp, GemmOp, TransposeOp } from "../../dialects/tile/index.ts";
import { checkFeatures, requireFeature } from "../../interfaces/features.ts";
import { elementTypeOf, FloatType, f8E4M3FN, f8E5M2, type Operation, walk } from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { targets } from "../../targets/index.ts";
import { targetOption } from "../target-option.ts";

const CONVERSIONS = [CopyOp, TransposeOp, ExtFOp, TruncFOp];

/** Any chip can move fp8 values; only some can convert or multiply them. */
function computesWithFp8(op: Operation): boolean {
  const elements = [...op.operands, ...op.results].map(
    ({ type }) => bufferInfo(type)?.element ?? elementTypeOf(type),
  );
  const converts =
    CONVERSIONS.some((definition) => definition.is(op)) && new Set(elements.filter(FloatType.is)).size > 1;
  return (
    (converts || GemmOp.is(op)) && elements.some((element) => element === f8E4M3FN || element === f8E5M2)
  );
}

export const checkFeaturesPass = definePass({
  name: "tile-check-features",
  summary: "Refuses the first op that the chip cannot run, before later passes add ops of their own.",
  options: { target: targetOption },
  run(root, { target }) {
    walk(root, (op) => {
      checkFeatures(op, targets[target]);
      if (computesWithFp8(op)) requireFeature(op, "fp8", targets[target]);
    });
    return root;
  },
});
