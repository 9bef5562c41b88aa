/** Valid tile programs as fast-check values. They shrink by losing steps and taking the first of each choice. */
import fc from "fast-check";
import type { Target } from "../../targets/index.ts";
import { Dice, Program } from "./program.ts";
import { explicitSteps } from "./steps/explicit.ts";
import { indexedSteps } from "./steps/indexed.ts";
import { lineSteps } from "./steps/lines.ts";
import { numberSteps } from "./steps/numbers.ts";
import { portableSteps } from "./steps/portable.ts";
import { quantizedSteps } from "./steps/quantized.ts";
import { roleSteps } from "./steps/roles.ts";
import { runSteps, type Step, type StepKind } from "./steps/step.ts";
import { threadSteps } from "./steps/threads.ts";
import { buildKernel, pickTiling } from "./sweeps.ts";

const { gemmLoop, loop, branch, while: whileLoop, ...tileSteps } = portableSteps;
const { gemm, batchedGemm, elementwise } = tileSteps;
const all = (...groups: Record<string, StepKind>[]) => groups.flatMap((group) => Object.values(group));
const numbers = fc.array(fc.noBias(fc.nat(1_000_000)), { minLength: 12, maxLength: 12 });

/** Half the steps are of the `favoured` kinds. */
function stepList(favoured: StepKind[], depth = 0): fc.Arbitrary<Step[]> {
  const others = [
    ...all(tileSteps),
    ...(depth < 2 ? [gemmLoop, loop, branch, whileLoop, loop] : []),
    ...(depth === 0 ? [gemmLoop, gemmLoop, gemm] : []),
  ];
  const step = fc.record({
    kind: fc.noBias(fc.oneof(fc.constantFrom(...others), fc.constantFrom(...favoured))),
    numbers,
    body: depth < 2 ? stepList(favoured, depth + 1) : fc.constant([]),
  });
  return fc.array(step, depth === 0 ? { minLength: 1, maxLength: 6 } : { maxLength: 3 - depth + 1 });
}

const language = all(indexedSteps, lineSteps, numberSteps, quantizedSteps, threadSteps);

/** What a program is mostly made of. Those written by hand get no automatic roles, so they are kept apart. */
export const styles = {
  tiles: [...all(tileSteps), gemm, elementwise],
  indexed: all(indexedSteps),
  lines: all(lineSteps, numberSteps),
  quantized: all(quantizedSteps, quantizedSteps, { batchedGemm }),
  threads: all(threadSteps, threadSteps, threadSteps, threadSteps, roleSteps),
  roles: [...all(roleSteps, roleSteps, roleSteps, roleSteps, roleSteps, explicitSteps), ...language],
  explicit: all(explicitSteps, explicitSteps, roleSteps),
};
export type Style = keyof typeof styles;

const extent = fc.noBias(fc.constantFrom(8, 16, 32, 64, 128, 64, 1, 3, 24, 48, 96, 37, 229));

const PINS = [
  "stages=2",
  "specialize=false",
  "persistent=false",
  "persistent=true",
  "multicast=2",
  "band=2",
  "staging=0",
  "overlap=false",
  "ping-pong=false",
  "pair=false",
];

export const recipes = (style: Style) =>
  fc.record({
    warps: fc.noBias(
      fc.constantFrom(
        4,
        8,
        4,
        8,
        ...(style === "explicit" || style === "quantized" ? [12, 2] : [1, 2, 3, 6, 12]),
      ),
    ),
    blocks: fc.noBias(fc.constantFrom(1, 2, 3)),
    extents: fc.array(extent, { minLength: 3, maxLength: 3 }),
    hasFp8: fc.noBias(fc.constantFrom(false, false, true)),
    steps: stepList(styles[style]),
    /** Makes the steps the epilogue of a GEMM or an attention. */
    kernel: fc.noBias(
      fc.oneof(
        { arbitrary: fc.constant(null), weight: style === "tiles" ? 1 : 9 },
        { arbitrary: fc.array(fc.nat(1_000_000), { minLength: 60, maxLength: 60 }), weight: 3 },
      ),
    ),
    /** Options of the standard pipeline that pin a part of the schedule. */
    pins: fc.noBias(
      fc.oneof(
        fc.constant([]),
        fc.constant([]),
        fc.constant(["multicast=2"]),
        fc.subarray(PINS, { maxLength: 2 }),
      ),
    ),
  });

export function buildProgram(recipe, { features }: Target): Program {
  const { warps, blocks, extents, hasFp8, steps: list, kernel } = recipe;
  if (!kernel) {
    const program = new Program(warps, blocks, extents, hasFp8, features);
    runSteps(program, list);
    return program;
  }
  const dice = new Dice(kernel);
  const tiling = pickTiling(dice, warps, hasFp8);
  const { tile, size } = tiling;
  const program = new Program(
    warps,
    Math.ceil(size.m / tile.m) * Math.ceil(size.n / tile.n),
    extents,
    hasFp8,
    features,
  );
  buildKernel(program, dice, tiling, list);
  return program;
}
