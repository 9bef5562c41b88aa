import { blocksOf, CarriesValues, findOp, type Operation, type Pattern } from "../ir/index.ts";
import { eliminateDeadCode } from "./dce.ts";
import { applyGreedily } from "./greedy.ts";

export interface CanonicalizeOptions {
  readonly maxRewrites?: number;
  /** Also remove unreachable blocks and values that loops only pass around. Default: true. */
  readonly simplifyRegions?: boolean;
}

function hasControlFlow(op: Operation): boolean {
  return (
    op.regions.length > 0 && (CarriesValues.has(op.definition) || blocksOf(op).length > op.regions.length)
  );
}

/** Runs folders, each op's own canonicalization and `patterns` to a fixed point. */
export function canonicalize(
  root: Operation,
  patterns: readonly Pattern[] = [],
  { maxRewrites, simplifyRegions = true }: CanonicalizeOptions = {},
): Operation {
  for (let current = root; ; ) {
    const rewritten = applyGreedily(current, patterns, {
      canonicalize: true,
      hoistConstants: true,
      maxRewrites,
    });
    if (!simplifyRegions || !findOp(rewritten, hasControlFlow)) return rewritten;
    current = eliminateDeadCode(rewritten);
    if (current === rewritten) return current;
  }
}
