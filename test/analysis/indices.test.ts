import fc from "fast-check";
import { expect, test } from "vitest";
import { memrefAlignment } from "../../analysis/alignment.ts";
import { indexFacts } from "../../analysis/index-facts.ts";
import { GridTouches } from "../../analysis/touches.ts";
import { ScalarSemantics } from "../../dialects/arith/index.ts";
import { ForOp } from "../../dialects/scf/index.ts";
import { gridsOf } from "../../dialects/tile/scope.ts";
import { collect, constantOf, ModuleOp, type Operation } from "../../ir/index.ts";
import { loadModule } from "../../pipelines/index.ts";
import { runs } from "../harness/sampling.ts";

const firstFunction = (text: string) => ModuleOp.view(loadModule(text)).body.operations[0];

const OPS = ["addi", "subi", "muli", "divui", "divsi", "floordivsi", "ceildivui", "ceildivsi"].concat([
  "remui",
  "remui",
  "remsi",
  "minui",
  "minsi",
  "maxui",
  "maxsi",
  "andi",
  "shli",
  "shrsi",
  "shrui",
]);
const CONSTANTS = [-4, -1, 0, 1, 2, 3, 4, 6, 8];

/** A loop whose body computes on its counter and a carried value, then fills two regions. */
const loops = fc
  .record({
    start: fc.integer({ min: -3, max: 4 }),
    step: fc.integer({ min: 1, max: 4 }),
    trips: fc.integer({ min: 1, max: 7 }),
    ops: fc.array(fc.tuple(fc.constantFrom(...OPS), fc.nat(), fc.nat(), fc.boolean()), {
      minLength: 1,
      maxLength: 5,
    }),
    picks: fc.tuple(fc.nat(), fc.nat(), fc.nat()),
    length: fc.integer({ min: 1, max: 3 }),
  })
  .map(({ start, step, trips, ops, picks, length }) => {
    const names = ["%i", "%carried"];
    const pick = (n: number) => names[n % names.length];
    const body = ops.map(([op, a, b, constant], i) => {
      const line = `%v${i} = arith.${op} ${pick(a)}, ${constant ? `%k${b % CONSTANTS.length}` : pick(b)} : index`;
      names.push(`%v${i}`);
      return line;
    });
    return `func.func @f(%g: memref<?xf32>, %x: f32) {
      ${CONSTANTS.map((value, i) => `%k${i} = arith.constant ${value} : index`).join("\n")}
      %from = arith.constant ${start} : index
      %to = arith.constant ${start + trips * step} : index
      %by = arith.constant ${step} : index
      tile.grid (%block) to (1) step (1) warps(1) {
        %last = scf.for %i = %from to %to step %by iter_args(%carried = %k6) -> index {
          ${body.join("\n")}
          tile.fill %g[${pick(picks[0])}][${length}] with %x
          tile.fill %g[${pick(picks[1])}][${length}] with %x
          scf.yield ${pick(picks[2])} : index
        }
      }
      return
    }`;
  });

/** The values of each iteration, up to the first undefined or huge result. */
function iterations(func: Operation) {
  const [loop] = collect(func, ForOp);
  const outer = new Map(
    func.regions[0].blocks[0].operations.map((op) => [op.results[0], constantOf(op)?.value]),
  );
  const runs = [];
  let carried = outer.get(loop.inits[0]);
  for (let i = outer.get(loop.lowerBound); i < outer.get(loop.upperBound); i += outer.get(loop.step)) {
    const values = new Map(outer).set(loop.body.arguments[0], i).set(loop.body.arguments[1], carried);
    for (const op of loop.body.operations.filter(({ results }) => results.length > 0)) {
      const value = ScalarSemantics.of(op)(...op.operands.map((operand) => values.get(operand)));
      if (value === undefined || Math.abs(Number(value)) > 2 ** 40) return runs;
      values.set(op.results[0], value);
    }
    values.delete(undefined);
    runs.push(values);
    carried = values.get(loop.body.operations.at(-1).operands[0]);
  }
  return runs;
}

test("ranges and divisors hold, and regions that are called disjoint never meet", () => {
  let provedDisjoint = 0;
  const property = fc.property(loops, (source) => {
    const func = firstFunction(source);
    const facts = indexFacts(func);
    const runs = iterations(func);
    for (const [value, held] of runs.flatMap((values) => [...values])) {
      const [number, { min, max }] = [Number(held), facts.range(value)];
      if (number < min || number > max || number % facts.divisor(value) !== 0) return false;
    }
    const touches = new GridTouches(gridsOf(func)[0].op, facts);
    const { footprints, steps } = touches;
    const [a, b] = touches.within(steps[0]);
    const startOf = (touch, run) => Number(runs[run].get(touch.access.region.offsets[0]));
    for (const [least, most] of [
      [0, 0],
      [1, 1],
      [2, Infinity],
    ]) {
      const earlier = least
        ? footprints.earlier(a.footprint, touches.recurrenceOf(steps[1]), least, most)
        : a.footprint;
      if (footprints.mayOverlap(earlier, b.footprint)) continue;
      provedDisjoint++;
      for (let now = 0; now < runs.length; now++) {
        for (let then = Math.max(0, now - most); then <= now - least; then++) {
          if (Math.abs(startOf(a, then) - startOf(b, now)) < a.access.region.sizes[0]) return false;
        }
      }
    }
    return true;
  });
  fc.assert(property, { numRuns: runs(1200) });
  expect(provedDisjoint).toBeGreaterThan(200);
});

test.each([
  ["memref<?x?xf16>", 2],
  ["memref<?x?xf16> {tile.align = 64}", 64],
  ["memref<?xf16>", 16],
  ["memref<?x?x128xbf16>", 16],
  ["memref<?x6xf32>", 8],
  ["memref<4x4xf16, strided<[10, 1]>>", 4],
  ["memref<?x8xf32, strided<[?, 1]>>", 4],
])("%s is aligned to %i bytes", (argument, bytes) => {
  const func = firstFunction(`func.func @f(%other: f32, %m: ${argument}) { return }`);
  expect(memrefAlignment(func, func.regions[0].blocks[0].arguments[1])).toBe(bytes);
});
