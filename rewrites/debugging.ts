/** How a tool watches the rewrite drivers, and holds patterns back. */
import type { Operation, Pattern, Registry } from "../ir/index.ts";

/** The drivers, under the names that MLIR's `--debug-only` has for them. */
export const DRIVERS = ["greedy-rewriter", "dialect-conversion"] as const;
export type Driver = (typeof DRIVERS)[number];

export interface RewriteDebugger {
  /** Whether the drivers may try a pattern at all. */
  enables(pattern: string): boolean;
  missed(driver: Driver, pattern: string, op: Operation, reason: string): void;
  /** Hears of a match before its edits are made. The greedy driver drops them if this says no. */
  matched(driver: Driver, pattern: string, op: Operation): boolean;
}

let current: RewriteDebugger | undefined;

export function currentDebugger(): RewriteDebugger | undefined {
  return current;
}

/** Runs the synchronous `work`, whose drivers report to `watcher`. */
export function withRewriteDebugger<T>(watcher: RewriteDebugger | undefined, work: () => T): T {
  const outer = current;
  current = watcher;
  try {
    return work();
  } finally {
    current = outer;
  }
}

export const folderName = (opName: string): string => `fold ${opName}`;
export const canonicalizerName = (opName: string): string => `canonicalize ${opName}`;

/** A label is a whole name, such as `fold arith.addi`, or the first word, which stands for its family. */
export function labelsOf(pattern: string): string[] {
  return [pattern, pattern.split(" ", 1)[0]];
}

export function hasLabel(pattern: string, labels: readonly string[]): boolean {
  return labelsOf(pattern).some((label) => labels.includes(label));
}

export function canonicalPatterns(registry: Registry): Pattern[] {
  return [...registry.dialects.values()].flatMap((dialect) => dialect.patterns);
}

/** The labels of all that `canonicalize` may apply. */
export function canonicalLabels(registry: Registry): Set<string> {
  const own = [...registry.operations.values()].flatMap(({ name, spec }) => [
    ...(spec.fold ? [folderName(name)] : []),
    ...(spec.canonicalize ? [canonicalizerName(name)] : []),
  ]);
  return new Set([...canonicalPatterns(registry).map(({ name }) => name), ...own].flatMap(labelsOf));
}
