import { FuncOp } from "../../dialects/func/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { applyConversion } from "../../rewrites/index.ts";
import { pickingPatterns } from "./picking.ts";
import { randomPatterns } from "./random.ts";
import { reductionPatterns } from "./reductions.ts";
import { sortingPatterns } from "./sorting.ts";
import { tmemPatterns } from "./tmem.ts";
import { transferPatterns } from "./transfers.ts";

const patterns = [
  ...reductionPatterns,
  ...pickingPatterns,
  ...sortingPatterns,
  ...randomPatterns,
  ...tmemPatterns,
  ...transferPatterns,
];

export const expandPass = definePass({
  name: "tile-expand",
  summary:
    "Expands sorts, argmax, full and narrow reductions, stochastic rounding, and copies that involve TMEM or overlap themselves, into simpler tile ops.",
  anchor: FuncOp,
  run: (func) => applyConversion(func, { patterns, illegal: () => false }),
});
