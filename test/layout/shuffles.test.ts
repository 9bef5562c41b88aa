import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { cheapestRoute } from "../../layout/exchange.ts";
import { accumulatorFragment, along, lhsFragment, registerLayout, replicated } from "../../layout/index.ts";
import { planShuffles, shuffledRegister } from "../../layout/shuffles.ts";
import { checkKernel } from "../harness/check-kernel.ts";
import { runs } from "../harness/sampling.ts";

/** Deals the prime factors of `shape` out to registers, lanes and warps. `warp` names those that the warps take. */
function dealt(shape, warp, warps) {
  const factors = shape.flatMap((extent, axis) => {
    const bits = Array.from({ length: Math.log2(extent & -extent) }, (_, bit) => along(axis, 2, 1 << bit));
    return extent % 3 === 0 ? [...bits, along(axis, 3, extent / 3)] : bits;
  });
  const taken = warp.filter((digit) => factors.some((it) => JSON.stringify(it) === JSON.stringify(digit)));
  const rest = factors.filter((it) => !taken.some((digit) => JSON.stringify(it) === JSON.stringify(digit)));
  const bits = rest.filter(({ size }) => size === 2);
  return fc
    .shuffledSubarray(
      [
        ...bits,
        ...[1, 2, 3, 4, 5].slice(Math.min(3, bits.length)).map(() => replicated(2)),
        ...(bits.length < 3 ? [] : [replicated(2)]),
      ],
      { minLength: 5, maxLength: 5 },
    )
    .chain((lane) => {
      const left = rest.filter((it) => !lane.includes(it));
      return fc.shuffledSubarray(left, { minLength: left.length }).map((register) =>
        registerLayout(shape.length, {
          register,
          lane,
          warp: warp.map((digit) => (taken.includes(digit) ? digit : replicated(2))),
        }).replicate("warp", warps >> warp.length),
      );
    });
}

const WARP_DIGITS = [along(0, 2, 2), along(1, 2, 1)];
const shapes = fc.tuple(fc.constantFrom(1, 4, 8, 12, 16), fc.constantFrom(2, 8, 16, 24));
/** The source's warps hold copies of what the result's warps divide, or divide it alike. */
const layoutsFor = (source, result) =>
  fc.nat(2).chain((shared) =>
    fc.record({
      from: dealt(source, source === result ? WARP_DIGITS.slice(0, shared) : [], 4),
      to: dealt(result, WARP_DIGITS, 4),
    }),
  );
const conversions = shapes.chain((shape) => layoutsFor(shape, shape).map((it) => ({ ...it, shape })));

/** Runs a plan on vectors of coordinates, one for each thread, and gives the result's registers. */
function carryOut(plan, from, to, count = { shuffles: new Set() }) {
  const threads = Array.from({ length: 32 * from.size("warp") }, (_, thread) => thread);
  const digit = (thread, { place, size }) => Math.floor(thread / place) % size;
  const source = Array.from({ length: from.size("register") }, (_, register) =>
    threads.map((thread) => from.apply({ register, lane: thread % 32, warp: thread >> 5 })),
  );
  const warp = {
    select: (by, options) => threads.map((thread) => options[digit(thread, by)][thread]),
    shuffle(word, mask) {
      count.shuffles.add(`${word} ${mask}`);
      return threads.map((thread) => {
        const lane = plan.laneByThread.reduce((sum, { from, place }) => sum + digit(thread, from) * place, 0);
        return word[(thread & ~31) + (lane ^ mask)];
      });
    },
  };
  return Array.from({ length: to.size("register") }, (_, at) => shuffledRegister(plan, source, at, warp));
}

describe("a plan of shuffles", () => {
  test("gives every thread the elements that its layout names", () => {
    fc.assert(
      fc.property(conversions, ({ from, to, shape }) => {
        const registers = carryOut(planShuffles(from, to, shape, [0, 0]), from, to);
        const wanted = registers.map((threads, register) =>
          threads.map((_, thread) => to.apply({ register, lane: thread % 32, warp: thread >> 5 })),
        );
        expect(JSON.stringify(registers)).toBe(JSON.stringify(wanted));
      }),
      { numRuns: runs(200) },
    );
  });

  test("does not exist if an element would leave its warp", () => {
    const rows = (warp) =>
      registerLayout(1, { lane: [along(0, 32, warp === 1 ? 2 : 1)], warp: [along(0, 2, warp)] });
    expect(planShuffles(rows(1), rows(32), [64], [0])).toBeUndefined();
    expect(planShuffles(rows(32), rows(32), [32], [32])).toBeUndefined();
  });

  test("takes one shuffle a register from an accumulator to a tf32 operand", () => {
    const [from, to] = [accumulatorFragment, lhsFragment(4)];
    const count = { shuffles: new Set() };
    carryOut(planShuffles(from, to, [16, 8], [0, 0]), from, to, count);
    expect(count.shuffles.size).toBe(4);
  });

  test("loses to shared memory where it would transpose five bits", () => {
    const from = registerLayout(2, { register: [along(0, 32, 1)], lane: [along(1, 32, 1)] });
    const exchange = { from, to: from.permute([1, 0]), shape: [32, 32], offsets: [0, 0], elementBits: 32 };
    expect(planShuffles(from, exchange.to, [32, 32], [0, 0])).toBeDefined();
    expect(cheapestRoute(exchange).shuffles).toBeUndefined();
  });
});

describe("a kernel with pinned layouts", () => {
  const spelled = (digits) =>
    digits
      .map(({ size, axis, stride }) => (axis < 0 ? `(${size})` : `(${size}, ${axis}, ${stride})`))
      .join(", ");
  const tensor = (shape, element, { digits }) =>
    `tensor<${shape.join("x")}x${element}, #tile.layout<rank = 2, register = [${spelled(digits.register)}], lane = [${spelled(digits.lane)}], warp = [${spelled(digits.warp)}]>>`;
  /** Each op, as the shape of its result and its text. */
  const moves = {
    convert: (shape) => [shape, "tile.convert_layout %x"],
    slice: ([m, n]) => [[m, n / 2], `tile.slice %x[0, ${n / 2}]`],
    column: ([m, n]) => [[m, 1], `tile.slice %x[0, ${n - 1}]`],
    concat: ([m, n]) => [[2 * m, n], "tile.concat %x, %y dim(0)"],
    reshape: ([m, n]) => [[2 * m, n / 2], "tile.reshape %x"],
  };

  test.each(Object.keys(moves))("is right when a %s moves elements between lanes", (name) => {
    const cases = fc
      .record({ shape: shapes, element: fc.constantFrom("i8", "bf16", "f32", "i64") })
      .chain(({ shape, element }) => {
        const [result, text] = moves[name](shape);
        return layoutsFor(shape, result).map((layouts) => ({ ...layouts, shape, element, result, text }));
      });
    let shuffled = 0;
    fc.assert(
      fc.property(cases, ({ from, to, shape, element, result, text }) => {
        const memref = (extents) => `memref<${extents.join("x")}x${element}>`;
        const source = `func.func @k(%X: ${memref(shape)}, %Y: ${memref(shape)}, %Z: ${memref(result)}) {
          tile.grid (%block) to (1) step (1) warps(4) {
            %x = tile.load %X : ${tensor(shape, element, from)}
            %y = tile.load %Y : ${tensor(shape, element, from)}
            %z = ${text} : ${tensor(result, element, to)}
            tile.store %z to %Z
          }
          return
        }`;
        const { ptx } = checkKernel(source, { target: "sm_80", assemble: false });
        if (/shfl/.test(ptx) && !/st\.shared/.test(ptx)) shuffled++;
      }),
      { numRuns: runs(25), seed: 1 },
    );
    expect(shuffled).toBeGreaterThan(5);
  });
});
