/** Sorts, combiners, picks and random numbers, on the simulator against the interpreter, and against known values. */
import { describe, expect, it } from "vitest";
import { philoxBits } from "../../numerics/index.ts";
import { checkKernel, HostTensor } from "../harness/check-kernel.ts";

const TARGETS = ["sm_80", "sm_90a", "sm_100a"] as const;
const typeOf = (shape: readonly number[], element: string) => `${[...shape, element].join("x")}`;
const valuesOf = (tensor: HostTensor) =>
  Array.from({ length: tensor.shape.reduce((a, b) => a * b, 1) }, (_, i) => Number(tensor.reader()(i)));

/** Loads %x, runs the body, and stores each of `outputs`, whose names are those of its values. */
function run(target, X: HostTensor, body: string, outputs: Record<string, string>, warps = 4) {
  const input = typeOf(X.shape, X.type);
  const names = Object.keys(outputs);
  const source = `func.func @f(%X: memref<${input}>, ${names.map((name) => `%O${name}: memref<${outputs[name]}>`)}) {
    tile.grid (%i) to (1) step (1) warps(${warps}) {
      %x = tile.load %X : tensor<${input}>
      ${body}
      ${names.map((name) => `tile.store %${name} to %O${name}`).join("\n")}
    }
    return
  }`;
  const { tensors } = checkKernel(source, {
    target,
    args: { X, ...Object.fromEntries(names.map((name) => [`O${name}`, "zeros"])) },
  });
  return Object.fromEntries(names.map((name) => [name, valuesOf(tensors[`O${name}`])]));
}

const scrambled = (i: number) => ((i * 7919) % 101) - 50;
const lines: [shape: number[], dim: number, warps: number][] = [
  [[4, 256], 1, 4],
  [[5, 100], 1, 4],
  [[37, 3], 0, 2],
  [[3, 33, 4], 1, 1],
  [[1, 384], 1, 4],
  [[2, 1], 1, 1],
];

describe.each(TARGETS)("on %s", (target) => {
  it.each(lines.map((line, i) => [["f32", "i8", "bf16", "i64", "f64", "f16"][i], ...line] as const))(
    "%s of %j sorts along axis %i",
    (element, shape, dim, warps) => {
      const special = element[0] === "i" ? [127, -128] : [Number.NaN, -0, Infinity, -Infinity];
      const X = HostTensor.from(element, shape, (i) => special[i % 41] ?? scrambled(i));
      const [all, places] = [element, "i32"].map((type) => typeOf(shape, type));
      const tops = [3, 20].map((k) =>
        [element, "i32"].map((type) => typeOf(shape.with(dim, Math.min(k, shape[dim])), type)),
      );
      run(
        target,
        X,
        `%up = tile.sort %x dim(${dim}) : tensor<${all}>
         %order = tile.argsort %x dim(${dim}) descending : tensor<${places}>
         %down = tile.take %x[%order] dim(${dim}) : tensor<${all}>
         %few, %at = tile.topk %x dim(${dim}) : tensor<${tops[0][0]}>, tensor<${tops[0][1]}>
         %many, %where = tile.topk %x dim(${dim}) smallest : tensor<${tops[1][0]}>, tensor<${tops[1][1]}>`,
        {
          up: all,
          order: places,
          down: all,
          few: tops[0][0],
          at: tops[0][1],
          many: tops[1][0],
          where: tops[1][1],
        },
        warps,
      );
    },
  );

  it("equal elements keep their order, and NaN is the greatest", () => {
    const { up, order, at } = run(
      target,
      HostTensor.from("f32", [6], [2, Number.NaN, 0, 2, -0, -7]),
      `%up = tile.sort %x dim(0) : tensor<6xf32>
       %order = tile.argsort %x dim(0) : tensor<6xi32>
       %top, %at = tile.topk %x dim(0) : tensor<3xf32>, tensor<3xi32>`,
      { up: "6xf32", order: "6xi32", at: "3xi32" },
    );
    expect([up, order, at]).toEqual([
      [-7, -0, 0, 2, 2, Number.NaN],
      [5, 4, 2, 0, 3, 1],
      [1, 0, 3],
    ]);
  });

  // Composing the maps h -> a * h + b is associative, but does not commute.
  it.each(lines)(
    "a linear recurrence over %j, axis %i, is scanned both ways and reduced",
    (shape, dim, warps) => {
      const [all, rest] = [shape, shape.toSpliced(dim, 1)].map((extents) => typeOf(extents, "i32"));
      const compose = (name: string, op: string, flags: string, type: string) =>
        `%${name}A, %${name} = tile.${op} %odd, %x dim(${dim}) ${flags} : tensor<${type}>, tensor<${type}> (%a0, %b0), (%a1, %b1) {
         %a = arith.muli %a0, %a1 : i32
         %kept = arith.muli %b0, %a1 : i32
         %b = arith.addi %kept, %b1 : i32
         tile.yield %a, %b
       }`;
      const { forwards } = run(
        target,
        HostTensor.from("i32", shape, scrambled),
        `%one = arith.constant dense<1> : tensor<${all}>
       %odd = arith.ori %x, %one : tensor<${all}>
       ${compose("forwards", "custom_scan", "", all)}
       ${compose("backwards", "custom_scan", "reverse", all)}
       ${compose("total", "custom_reduce", "", rest)}
       %sums = tile.scan add %x dim(${dim}) reverse : tensor<${all}>`,
        { forwards: all, backwards: all, total: rest, sums: all },
        warps,
      );
      if (dim === shape.length - 1 && shape[dim] > 1)
        expect(forwards[1]).toBe(scrambled(0) * (scrambled(1) | 1) + scrambled(1));
    },
  );

  it.each([
    ["f32", [128, 64], 16],
    ["bf16", [70, 72], 12],
    ["i64", [40, 3, 50], 8],
  ] as const)("columns of %s %j are reduced across %i warps", (element, shape, warps) => {
    const X = HostTensor.from(element, shape, scrambled);
    const type = typeOf(shape.slice(1), element);
    const { top } = run(
      target,
      X,
      `%top = tile.reduce max %x dim(0) : tensor<${type}>`,
      { top: type },
      warps,
    );
    const column = (at: number) =>
      Array.from({ length: shape[0] }, (_, row) => scrambled(row * top.length + at));
    expect(top).toEqual(top.map((_, at) => Math.max(...column(at))));
  });

  it("full reductions and single elements are scalars", () => {
    const scalars = {
      sum: "reduce_all add %x : bf16",
      top: "reduce_all argmax %x : i32",
      one: "extract %x[2, %i] : bf16",
    };
    const body = Object.entries(scalars).map(
      ([name, op]) =>
        `%${name}0 = tile.${op}\n%${name} = tile.splat %${name}0 : tensor<128x${op.split(" ").at(-1)}>`,
    );
    const X = HostTensor.from("bf16", [9, 70], (i) => (i === 333 ? 9 : i === 140 ? 5 : (i % 3) - 1));
    const { sum, top, one } = run(target, X, body.join("\n"), {
      sum: "128xbf16",
      top: "128xi32",
      one: "128xbf16",
    });
    expect([sum[127], top[127], one[127]]).toEqual([14, 333, 5]);
  });

  it.each([0, 3])("random numbers from offset %i depend on nothing else", (start) => {
    const { bits, first } = run(
      target,
      HostTensor.from("i64", [8, 128], (i) => 2 ** 35 + start + i),
      `%seed = arith.constant -5 : i64
       %bits = tile.random %seed, %x : tensor<8x128xi32>
       %uniform = tile.random %seed, %x : tensor<8x128xf32>
       %single = tile.random %seed, %i : i32
       %first = tile.splat %single : tensor<1xi32>`,
      { bits: "8x128xi32", uniform: "8x128xf32", first: "1xi32" },
    );
    const expected = (offset: number) =>
      Number(BigInt.asIntN(32, philoxBits(2n ** 64n - 5n, BigInt(offset))));
    expect([bits[1023], first[0]]).toEqual([expected(2 ** 35 + start + 1023), expected(0)]);
  });

  it.each(target === "sm_80" ? ["f16", "bf16"] : ["f16", "bf16", "f8E4M3FN", "f8E5M2"])(
    "rounds to %s without bias",
    (element) => {
      const edges = [0, -0, Infinity, Number.NaN, 1e-7, -3e-3, 1e-40, 65519, 3.4e38];
      const { rounded } = run(
        target,
        HostTensor.from("f32", [4096], (i) => edges[i] ?? -1.0003),
        `%at = tile.iota dim(0) : tensor<4096xi32>
       %bits = tile.random %i, %at : tensor<4096xi32>
       %rounded = tile.stochastic_round %x, %bits : tensor<4096x${element}>`,
        { rounded: `4096x${element}` },
      );
      const plain = rounded.slice(edges.length);
      const step = -1 - Math.min(...plain);
      const deviation = Math.sqrt((0.0003 * step) / plain.length);
      expect(step).toBeGreaterThan(0);
      expect(Math.abs(plain.reduce((a, b) => a + b) / plain.length + 1.0003)).toBeLessThan(4 * deviation);
    },
  );
});

it("Philox gives its authors' known answer for zeros", () => {
  expect([0n, 1n, 2n, 3n].map((offset) => philoxBits(0n, offset))).toEqual([
    0x6627e8d5n,
    0xe169c58dn,
    0xbc57ac4cn,
    0x9b00dbd8n,
  ]);
});

it.each([
  [[24, 8, 16], 0],
  [[5, 1, 27], 1],
])("joins parts of %j along axis %i", (extents, dim) => {
  const total = extents[0] + extents[1] + extents[2];
  const shapeOf = (extent: number) => typeOf([32, 32].with(dim, extent), "i32");
  const X = HostTensor.from("i32", [32, 32], (i) => (dim === 0 ? i >> 5 : i % 32));
  const slices = extents.map((extent, i) => `%p${i} = tile.slice %x[0, 0] : tensor<${shapeOf(extent)}>`);
  const body = `${slices.join("\n")}\n%all = tile.concat %p0, %p1, %p2 dim(${dim}) : tensor<${shapeOf(total)}>`;
  const { all } = run("sm_90a", X, body, { all: shapeOf(total) });
  const line = Array.from({ length: total }, (_, i) => all[dim === 0 ? 32 * i : i]);
  expect(line).toEqual(extents.flatMap((extent) => [...Array(extent).keys()]));
});
