import { blocksOf, CarriesValues, findOp, type Operation, type Pattern } from "../ir/index.ts";
import { eliminateDeadCode, withoutDeadCode } from "./dce.ts";
import { applyGreedily } from "./greedy.ts";

export interface CanonicalizeOptions {
  readonly maxRewrites?: number;
  /** Chooses among patterns and folders by name. Default: all. */
  readonly enables?: (name: string) => boolean;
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
  { maxRewrites, enables, simplifyRegions = true }: CanonicalizeOptions = {},
): Operation {
  for (let current = root; ; ) {
    const rewritten = applyGreedily(current, patterns, {
      canonicalize: true,
      hoistConstants: true,
      maxRewrites,
      enables,
    });
    if (!simplifyRegions || withoutDeadCode.has(rewritten) || !findOp(rewritten, hasControlFlow))
      return rewritten;
    current = eliminateDeadCode(rewritten);
    if (current === rewritten) return current;
  }
}
