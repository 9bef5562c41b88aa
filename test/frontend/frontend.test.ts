import { expect, test, vi } from "vitest";
import * as t from "../../frontend/index.ts";
import { HostTensor } from "../../runtime/tensor.ts";
import { interpretKernel } from "../harness/check-kernel.ts";
import { load } from "../syntax/support.ts";

const X = [-2.5, 0.25, 1, 4];

/** Runs one block on a vector of four floats, and gives what it returns. */
function evaluate(compute, size = 4) {
  const kernel = t.kernel(
    "k",
    { X: t.memref([4], t.f32), Y: t.memref([size], t.f32), n: t.i32 },
    ({ X, Y, n }) => {
      t.grid({ to: [1], warps: 1 }, () => Y.store(compute(X.load(), n, X)));
    },
  );
  return interpretKernel(load(`${kernel}`), {
    args: { X: HostTensor.from("f32", [4], X), n: 3 },
  }).Y.toArray();
}

test("a JavaScript if on a kernel's condition draws a warning", () => {
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  evaluate((x, n) => (n.gt(0) ? x : x.neg()));
  expect(warn.mock.calls).toEqual([
    [expect.stringMatching(/frontend.test.ts:\d+.*never used/), "KernelWarning"],
  ]);
  warn.mockRestore();
});

const positions = () => t.iota([4], 0);

test.each([
  [
    "a full reduction is a scalar",
    (x) => x.sub(x.reduce("max", 0)).add(x.reduce("add")),
    X.map((x) => x - 4 + 2.75),
  ],
  [
    "a sort, and a gather by its order",
    (x) => t.sort(x.abs(), 0).add(t.take(x, t.argsort(x, 0, { descending: true }), 0)),
    [4.25, 2, 2.75, 1.5],
  ],
  ["top-k", (x) => t.topK(x, 4, 0).positions.to(t.f32), [3, 2, 1, 0]],
  [
    "a product scan",
    (x) => t.scanWith([x], 0, ([a], [b]) => [a.mul(b)], { reverse: true })[0],
    [-2.5, 1, 4, 4],
  ],
  [
    "a combiner's reduction",
    (x) => x.mul(t.reduceWith([x], 0, ([a], [b]) => [a.mul(b)])[0]),
    X.map((x) => x * -2.5),
  ],
  [
    "a masked gather",
    (_x, _n, buffer) => buffer.indexed(positions().xor(1)).where(positions().lt(3)).load(),
    [0.25, -2.5, 4, 0],
  ],
  [
    "a scatter, and atomics",
    (x) => {
      const table = t.shared([4], t.f32);
      table.indexed(positions().xor(3)).store(x);
      t.perThread((thread) => t.when(thread.eq(5), () => table.indexed(0).atomicStore(9)));
      return table.indexed(positions()).atomic("max", 2).add(table.indexed(1).atomicLoad());
    },
    [11, 3, 2.25, -0.5],
  ],
  [
    "unsigned arithmetic",
    () => positions().sub(1).unsigned("shr", 30).add(positions().mulHigh(-1, "unsigned")).to(t.f32),
    [3, 0, 1, 2],
  ],
  ["random bits", () => t.random(0, positions(), t.i32).and(255).to(t.f32), [0xd5, 0x8d, 0x4c, 0xd8]],
  ["numbers and scalars spread", (x, n) => x.mul(2).sub(n.to(t.f32)).div(4), X.map((x) => (x * 2 - 3) / 4)],
  ["a scalar on the left", (x, n) => n.to(t.f32).sub(x), X.map((x) => 3 - x)],
  ["select", (x) => x.gt(0).and(x.ge(4).not()).select(x.reciprocal(), -1), [-1, 4, 1, -1]],
  ["true converts to 1", (x) => x.lt(1).to(t.i32), [1, 1, 0, 0]],
  ["between floats of one width", (x) => x.to(t.f16).to(t.bf16), X],
  ["signed integers", (x, n) => x.to(t.index).to(t.i8).shl(2).neg().rem(n.to(t.i8)), [2, 0, -1, -1]],
  ["scan and iota", (x, n) => x.scan("add", 0).add(t.iota([4], 0, n).to(t.f32)), [0.5, 1.75, 3.75, 8.75]],
  ["reshape and permute", (x) => x.reshape([2, 2]).permute([1, 0]).reshape([4]), [-2.5, 1, 0.25, 4]],
  ["slice and concat", (x) => t.concat([x.slice([2], [2]), x.slice([0], [2])], 0), [1, 4, -2.5, 0.25]],
  ["argmax", (x) => x.reshape([2, 2]).reduce("argmax", 0).broadcast(0, 2).reshape([4]), [1, 1, 1, 1]],
  ["bit casts", (x) => x.bitcast(t.i16).and(0x7fff).bitcast(t.f32), [2.5, 0.25, 1, 4]],
  ["a run-time size", (_, n, buffer) => buffer.at(1).sized(n.sub(1)).load([4]), [0.25, 1, 0, 0]],
  [
    "loop",
    (x, n) => t.loop({ from: 1, to: n, carry: { y: x } }, (i, { y }) => ({ y: y.add(i.to(t.f32)) })).y,
    X.map((x) => x + 3),
  ],
  [
    "loopWhile",
    (x, n) =>
      t.loopWhile(
        { y: x, n },
        ({ n }) => n.gt(0),
        ({ y, n }) => ({ n: n.sub(1), y: y.mul(2) }),
      ).y,
    X.map((x) => x * 8),
  ],
  [
    "choose",
    (x, n) =>
      t.choose(
        n.eq(2),
        () => ({ y: x }),
        () => ({ y: x.abs() }),
      ).y,
    X.map(Math.abs),
  ],
])("%s", (_, compute, expected) => {
  expect(evaluate(compute)).toEqual(expected);
});

function messageOf(compute) {
  try {
    evaluate(compute);
  } catch (error) {
    expect(error).toBeInstanceOf(t.KernelError);
    return error.message;
  }
  throw new Error("the kernel was accepted");
}

test.each([
  [
    (x) => x.add(x.to(t.f16)),
    "expected tensor<4xf32>, but got tensor<4xf16>; convert with .to(type)",
    "x.add(",
  ],
  [(x) => x.to(t.i8).add(300), "300 is not a value of type i8", "add(300)"],
  [(x) => x * 2, "does not work with JavaScript's operators", "x * 2"],
  [
    (x) => x.reduce("add", 1),
    "'tile.reduce' op dim(1) is not an axis of tensor<4xf32>",
    'x.reduce("add", 1)',
  ],
  [(x) => t.loop({ to: 2, carry: { x } }, () => ({})).x, "the body must return 'x'", "t.loop("],
])("a mistake is shown on its TypeScript line (%#)", (compute, message, code) => {
  const [first, line] = messageOf(compute).split("\n");
  expect(first).toMatch(/frontend\.test\.ts:\d+:\d+: error: /);
  expect(first).toContain(message);
  expect(line).toContain(code);
});

test("a value cannot leave the body that made it", () => {
  const leak = (x, n) => {
    let inner = x;
    t.when(n.gt(0), () => {
      inner = x.neg();
    });
    return inner;
  };
  expect(messageOf(leak)).toMatch(
    /does not dominate this use[\s\S]*note: operand defined here\n.*x\.neg\(\)/,
  );
});

test("ops need a kernel", () => {
  expect(() => t.zeros([4], t.f32)).toThrow("can only be called from the body of a kernel");
});
