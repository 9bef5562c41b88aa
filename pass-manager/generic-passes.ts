/** The passes that know no dialect. */

import { didYouMean } from "../ir/diagnostics.ts";
import { ModuleOp } from "../ir/index.ts";
import type { Registry } from "../ir/registry.ts";
import { canonicalLabels, canonicalPatterns, hasLabel } from "../rewrites/debugging.ts";
import {
  applyConversion,
  canonicalize,
  eliminateCommonSubexpressions,
  eliminateDeadCode,
  eliminateDeadSymbols,
  hoistLoopInvariants,
  inlineCalls,
} from "../rewrites/index.ts";
import { propagateConstants } from "../rewrites/sccp.ts";
import { stripLocations } from "../rewrites/strip-locations.ts";
import { UsageError } from "./errors.ts";
import { opStatsPass } from "./op-stats.ts";
import { boolOption, enumOption, intOption, listOption, optionalOption, stringOption } from "./options.ts";
import { definePass, type Pass } from "./pass.ts";

function patternFilter(
  disabled: readonly string[],
  enabled: readonly string[],
  registry: Registry,
): ((name: string) => boolean) | undefined {
  if (disabled.length + enabled.length === 0) return undefined;
  const labels = canonicalLabels(registry);
  const unknown = [...disabled, ...enabled].find((label) => !labels.has(label));
  if (unknown !== undefined)
    throw new UsageError(`canonicalize has no pattern '${unknown}'${didYouMean(unknown, labels)}`);
  return (name) =>
    !hasLabel(name, disabled) && (enabled.length === 0 || hasLabel(name, [...enabled, "fold"]));
}

export const canonicalizePass = definePass({
  name: "canonicalize",
  summary: "Folds ops and applies every dialect's simplifications until none is left.",
  options: {
    maxNumRewrites: optionalOption(
      intOption(0, "Report an error beyond this many rewrites; -1 means the default", { min: -1 }),
    ),
    maxIterations: optionalOption(intOption(10, "No effect: it runs until nothing changes", { min: -1 })),
    topDown: optionalOption(boolOption(true, "No effect: ops are visited from the top")),
    testConvergence: optionalOption(boolOption(true, "No effect: not converging is always an error")),
    regionSimplify: enumOption(
      ["disabled", "normal", "aggressive"],
      "normal",
      "Unless disabled, remove unreachable blocks and unused loop-carried values",
    ),
    disablePatterns: optionalOption(
      listOption(stringOption("", "Patterns and folders that are not applied")),
    ),
    enablePatterns: optionalOption(
      listOption(stringOption("", "The only patterns that are applied, besides folders")),
    ),
  },
  run(op, { maxNumRewrites, regionSimplify, disablePatterns = [], enablePatterns = [] }, { registry }) {
    return canonicalize(op, canonicalPatterns(registry), {
      enables: patternFilter(disablePatterns, enablePatterns, registry),
      maxRewrites: maxNumRewrites === -1 ? undefined : maxNumRewrites,
      simplifyRegions: regionSimplify !== "disabled",
    });
  },
});

export const csePass = definePass({
  name: "cse",
  summary: "Merges ops that compute the same value, and removes dead code.",
  run: (op) => eliminateCommonSubexpressions(op),
});

export const dcePass = definePass({
  name: "dce",
  summary: "Removes unused ops, unused loop-carried values and unreachable blocks.",
  run: (op) => eliminateDeadCode(op),
});

export const licmPass = definePass({
  name: "loop-invariant-code-motion",
  summary: "Moves pure ops that do not depend on a loop before it.",
  run: (op) => hoistLoopInvariants(op),
});

export const sccpPass = definePass({
  name: "sccp",
  summary: "Replaces each value that is the same constant on every path that can run.",
  run: (op) => propagateConstants(op),
});

export const inlinePass = definePass({
  name: "inline",
  summary: "Replaces calls by the callee's body, and removes private functions that are left unused.",
  description:
    "A callee that is recursive or marked `no_inline` stays a call, as does one of several blocks that is called in a nested region.",
  anchor: ModuleOp,
  run: (module) => inlineCalls(module),
});

export const symbolDcePass = definePass({
  name: "symbol-dce",
  summary: "Removes private symbols that nothing public refers to.",
  anchor: ModuleOp,
  run: (module) => eliminateDeadSymbols(module),
});

export const reconcileCastsPass = definePass({
  name: "reconcile-unrealized-casts",
  summary: "Cancels conversion casts that undo each other, and removes unused ones.",
  run: (op) => applyConversion(op, { patterns: [] }),
});

export const stripDebugInfoPass = definePass({
  name: "strip-debuginfo",
  summary: "Makes every location unknown.",
  run: (op) => stripLocations(op),
});

export const genericPasses: readonly Pass[] = [
  canonicalizePass,
  csePass,
  dcePass,
  licmPass,
  sccpPass,
  inlinePass,
  symbolDcePass,
  reconcileCastsPass,
  stripDebugInfoPass,
  opStatsPass,
];
