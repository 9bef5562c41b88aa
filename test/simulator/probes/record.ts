/** On a Hopper GPU, `npx tsx test/simulator/probes/record.ts` rewrites recorded.json with what the probes give there. */
import { writeFileSync } from "node:fs";
import { Gpu } from "../../../runtime/cuda/gpu.ts";
import { runOnGpu } from "../harness/on-gpu.ts";
import { probes } from "./index.ts";
import { digests } from "./probe.ts";

const gpu = Gpu.open();
const results = Object.assign({}, ...probes.map((probe) => digests(probe, runOnGpu(gpu, probe))));
writeFileSync(
  new URL("recorded.json", import.meta.url),
  `${JSON.stringify({ gpu: gpu.name, results }, null, 2)}\n`,
);
