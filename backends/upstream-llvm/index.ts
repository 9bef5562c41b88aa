import { defineBackend } from "../../pass-manager/index.ts";
import { printOp } from "../../syntax/index.ts";
import { targetOf } from "../target.ts";

export const upstreamLlvmBackend = defineBackend({
  name: "upstream-llvm",
  summary: "The kernels in MLIR's own llvm dialect, with ptx ops as inline assembly.",
  async emit([input]) {
    const { exportToUpstream } = await import("./export.ts");
    const module = exportToUpstream(input.module, targetOf(input, "upstream-llvm"));
    return [{ name: "kernels.mlir", contents: printOp(module) }];
  },
});
