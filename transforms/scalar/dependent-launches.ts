/**
 * Programmatic dependent launch. A kernel's CTAs start while the kernel ahead of it in the stream still runs, and wait
 * for that one's end before their first instruction, which hides the latency of the launch.
 */

import { LaunchKernelOp } from "../../dialects/launch/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { isKernel } from "../../dialects/ptx/index.ts";
import type { Operation } from "../../ir/index.ts";
import { blocksOf, findOp, flatMapBlock, mapBlocks, mapOps } from "../../ir/index.ts";
import { definePass } from "../../pass-manager/pass.ts";
import { targets } from "../../targets/index.ts";
import { targetOption } from "../target-option.ts";

function waitAtEntry(kernel: Operation): Operation {
  if (findOp(kernel, (op) => ptx.GriddepcontrolOp.match(op)?.action === "wait")) return kernel;
  const entry = (["wait", "launch_dependents"] as const).map((action) =>
    ptx.GriddepcontrolOp.build({ action }, kernel.location),
  );
  // What the earlier kernel writes is no longer constant for this one's whole life.
  const coherent = mapOps(kernel, (op) =>
    ptx.LdOp.match(op)?.nc ? ptx.LdOp.update(op, { nc: false }) : undefined,
  );
  const [first] = blocksOf(coherent);
  return mapBlocks(coherent, (block) =>
    block === first ? flatMapBlock(block, (op) => (op === block.operations[0] ? [...entry, op] : op)) : block,
  );
}

export const dependentLaunchesPass = definePass({
  name: "launch-dependent",
  summary: "Lets each kernel start before the one ahead of it in the stream has ended, on chips that can.",
  options: { target: targetOption },
  run(root, { target }) {
    if (!targets[target].features.has("dependentLaunch")) return root;
    return mapOps(root, (op) => {
      if (isKernel(op)) return waitAtEntry(op);
      // A cooperative grid needs the whole device.
      const starts = LaunchKernelOp.match(op)?.cooperative === false;
      return starts ? LaunchKernelOp.update(op, { dependent: true }) : undefined;
    });
  },
});
