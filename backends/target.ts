import { UsageError } from "../ir/index.ts";
import type { TargetModule } from "../pass-manager/index.ts";
import { isTargetName, type Target, targetNames, targets } from "../targets/index.ts";

/** The chip that a module is emitted for. */
export function targetOf({ target }: TargetModule, backend: string): Target {
  if (target !== undefined && isTargetName(target)) return targets[target];
  throw new UsageError(`--emit=${backend} needs --target, one of ${targetNames.join(", ")}`);
}
