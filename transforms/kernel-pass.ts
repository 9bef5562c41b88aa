import { isKernel } from "../dialects/ptx/kernel.ts";
import { flatMapBlock, ModuleOp, mapBlocks, type Operation } from "../ir/index.ts";
import { definePass, type OptionSpecs, type Pass, type PassSpec } from "../pass-manager/index.ts";

/** A pass that runs on each kernel, whichever dialect its function is in, and leaves host code alone. */
export function defineKernelPass<Specs extends OptionSpecs = Record<never, never>>(
  spec: Omit<PassSpec<Specs>, "anchor">,
): Pass<Specs> {
  return definePass<Specs>({
    ...spec,
    run(root, options, context) {
      const visit = (op: Operation): Operation => {
        if (isKernel(op)) return spec.run(op, options, context);
        return ModuleOp.is(op) ? mapBlocks(op, (block) => flatMapBlock(block, visit)) : op;
      };
      return visit(root);
    },
  });
}
