/** What an op needs of the chip. */
import { defineInterface, type Operation, opError } from "../../../ir/index.ts";
import { type Feature, type Target, targetNames, targets } from "../../../targets/index.ts";

export const NeedsFeatures = defineInterface<readonly (Feature | false)[]>("NeedsFeatures");

export function checkFeatures(op: Operation, target: Target): void {
  const missing = NeedsFeatures.of(op)?.find((feature) => feature && !target.features.has(feature));
  if (!missing) return;
  const others = targetNames.filter((name) => targets[name].features.has(missing));
  throw opError(op, `needs ${missing}, which ${target.name} lacks; compile for ${others.join(" or ")}`);
}
