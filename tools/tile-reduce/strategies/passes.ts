import { runPasses } from "../../../pipelines/index.ts";
import { countOps, quietly } from "../candidates.ts";
import type { Strategy } from "../strategy.ts";

export const runSimplifications: Strategy<string> = {
  doing: "running simplifications",
  sites: () => ["inline", "canonicalize", "cse"],
  edit(module, [pass]) {
    try {
      const simpler = quietly(() => runPasses(module, pass));
      return countOps(simpler) < countOps(module) ? simpler : module;
    } catch {
      // A crash of this pass may be the very fault that is being reduced.
      return module;
    }
  },
};
