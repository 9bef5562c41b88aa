/** Valid tile programs as fast-check values. They shrink by losing steps and taking the first of each choice. */
import fc from "fast-check";
import { Dice, Program } from "./program.ts";
import { runSteps, type Step, steps } from "./steps.ts";
import { buildKernel, pickTiling } from "./sweeps.ts";

const nesting = ["gemmLoop", "loop", "branch", "while"];
const plain = Object.keys(steps).filter((kind) => !nesting.includes(kind));
const numbers = fc.array(fc.noBias(fc.nat(1_000_000)), { minLength: 12, maxLength: 12 });

function stepList(depth: number): fc.Arbitrary<Step[]> {
  const kinds = [
    ...plain,
    "gemm",
    "elementwise",
    ...(depth < 2 ? nesting : []),
    ...(depth === 0 ? ["gemmLoop", "gemmLoop", "gemm"] : []),
  ];
  const step = fc.record({
    kind: fc.noBias(fc.constantFrom(...kinds)),
    numbers,
    body: depth < 2 ? stepList(depth + 1) : fc.constant([]),
  });
  return fc.array(step, depth === 0 ? { minLength: 1, maxLength: 6 } : { maxLength: 3 - depth + 1 });
}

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

export const recipes = fc.record({
  warps: fc.noBias(fc.constantFrom(4, 8, 4, 8, 1, 2, 3, 6, 12)),
  blocks: fc.noBias(fc.constantFrom(1, 2, 3)),
  extents: fc.array(extent, { minLength: 3, maxLength: 3 }),
  hasFp8: fc.noBias(fc.constantFrom(false, false, true)),
  steps: stepList(0),
  kernel: fc.noBias(fc.option(fc.array(fc.nat(1_000_000), { minLength: 60, maxLength: 60 }), { freq: 2 })),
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

export function buildProgram({ warps, blocks, extents, hasFp8, steps: list, kernel }): Program {
  if (!kernel) {
    const program = new Program(warps, blocks, extents, hasFp8);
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
  );
  buildKernel(program, dice, tiling, list);
  return program;
}
