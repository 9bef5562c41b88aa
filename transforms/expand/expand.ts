import { FuncOp } from "../../dialects/func/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { applyConversion } from "../../rewrites/index.ts";
import { reductionPatterns } from "./reductions.ts";
import { tmemPatterns } from "./tmem.ts";
import { transferPatterns } from "./transfers.ts";

const patterns = [...reductionPatterns, ...tmemPatterns, ...transferPatterns];

export const expandPass = definePass({
  name: "tile-expand",
  summary:
    "Expands argmax, narrow reductions, and copies that involve TMEM or overlap themselves, into simpler tile ops.",
  anchor: FuncOp,
  run: (func) => applyConversion(func, { patterns, illegal: () => false }),
});
