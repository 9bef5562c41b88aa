import { defineBackend } from "../../pass-manager/index.ts";
import { targetOf } from "../target.ts";
import { emitPtx } from "./emit.ts";

export { emitPtx };

export const ptxBackend = defineBackend({
  name: "ptx",
  summary: "The PTX text of the module's kernels.",
  emit: ([input]) => [{ name: "kernels.ptx", contents: emitPtx(input.module, targetOf(input, "ptx")) }],
});
