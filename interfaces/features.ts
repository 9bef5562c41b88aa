/** What an op needs of the chip. */
import { defineInterface, type Operation, opError } from "../ir/index.ts";
import { type Feature, type Target, targetNames, targets } from "../targets/index.ts";

export const NeedsFeatures = defineInterface<readonly (Feature | false)[]>("NeedsFeatures");

export function requireFeature(op: Operation, feature: Feature, target: Target): void {
  if (target.features.has(feature)) return;
  const others = targetNames.filter((name) => targets[name].features.has(feature));
  throw opError(
    op,
    `needs ${feature}, which ${target.name} lacks; compile for ${others.join(", ").replace(/, (\w+)$/, " or $1")}`,
  );
}

export function checkFeatures(op: Operation, target: Target): void {
  for (const feature of NeedsFeatures.of(op) ?? []) if (feature) requireFeature(op, feature, target);
}
