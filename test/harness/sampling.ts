/** How much the property tests try. vitest loads this first, so fast-check's defaults follow it too. */
import fc from "fast-check";

function setting(name: string): number {
  const value = Number(process.env[name] || 1);
  if (!(value >= 0)) throw new Error(`${name} must be a number, but is '${process.env[name]}'`);
  return value;
}

/** A test's usual number of cases, times TILE_TEST_RUNS. */
export function runs(usual: number): number {
  return Math.ceil(usual * setting("TILE_TEST_RUNS"));
}

export const seed = setting("TILE_TEST_SEED");

fc.configureGlobal({ numRuns: runs(100), seed });
