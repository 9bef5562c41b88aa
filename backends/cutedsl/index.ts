import { defineBackend } from "../../pass-manager/index.ts";
import { targetOf } from "../target.ts";

export const cuteDslBackend = defineBackend({
  name: "cutedsl",
  summary: "A Python module with the kernels in NVIDIA's CuTe DSL, and their launcher for PyTorch.",
  pipeline: "tile-to-threads",
  async emit([input]) {
    const { emitCuteDsl } = await import("./module.ts");
    return [{ name: "kernels.py", contents: emitCuteDsl(input.module, targetOf(input, "cutedsl")) }];
  },
});
