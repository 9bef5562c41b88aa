import { checkFeatures } from "../../interfaces/features.ts";
import { walk } from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { targets } from "../../targets/index.ts";
import { targetOption } from "../target-option.ts";

export const checkFeaturesPass = definePass({
  name: "tile-check-features",
  summary: "Refuses the first op that the chip cannot run, before later passes add ops of their own.",
  options: { target: targetOption },
  run(root, { target }) {
    walk(root, (op) => checkFeatures(op, targets[target]));
    return root;
  },
});
