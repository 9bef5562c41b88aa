import { findExecutable } from "../../tools/command-line/files.ts";

/**
 * The path of an outside tool, or undefined so that its tests are skipped by name.
 * With TILE_REQUIRE_ORACLES set, as in CI, a missing tool is a failure.
 */
export function findOracle(...candidates: string[]): string | undefined {
  const path = findExecutable(candidates);
  if (!path && process.env.TILE_REQUIRE_ORACLES) throw new Error(`${candidates[0]} is not installed`);
  return path;
}

/** A tool of LLVM or MLIR 22: mlir-opt, mlir-translate, llc, FileCheck, lit. */
export function findLlvmTool(name: string): string | undefined {
  return findOracle(`${name}-22`, `/usr/lib/llvm-22/bin/${name}`);
}
