/** Makes the calls in job.v8 with Node's launcher, on whichever driver the process finds. */
import { readFileSync } from "node:fs";
import { deserialize } from "node:v8";
import { Gpu } from "../../../runtime/cuda/gpu.ts";
import { CudaModule } from "../../../runtime/cuda/module.ts";
import { targets } from "../../../targets/index.ts";

const { programs, calls } = deserialize(readFileSync("job.v8"));
const gpu = Gpu.open();
const program =
  programs.find(({ plan }) => plan.target === gpu.bestTarget()) ??
  programs.find(({ plan }) => gpu.canRun(targets[plan.target]));
const module = new CudaModule(gpu, program, () => Buffer.from("cubin"));
for (const call of calls) {
  module.call(program.plan.functions[0], call, gpu.defaultStream);
  console.log("end");
}
