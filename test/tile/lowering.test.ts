/** Runs the corners of the tile language that generated programs do not reach. */
import { describe, expect, test } from "vitest";
import { checkKernel, HostTensor } from "../harness/check-kernel.ts";

const kernel = (parameters: string, body: string, warps = 4) =>
  `func.func @k(${parameters}) {\n tile.grid (%block) to (1) step (1) warps(${warps}) {\n${body}\n }\n return\n}`;
const run = (source: string, args = {}, target = "sm_90a") =>
  checkKernel(source, { target, args, allowSlowCode: true });
const count = (text: string, pattern: RegExp) => text.match(pattern)?.length ?? 0;

describe("global accesses", () => {
  const copy = (type: string, align = "") =>
    kernel(
      `%X: ${type} ${align}, %Y: ${type} ${align}`,
      "%t = tile.load %X[0, 0] : tensor<16x64xf16>\n tile.store %t to %Y[0, 0]",
    );

  test("are 16 bytes wide when alignment is promised", () => {
    const { ptx } = run(copy("memref<?x?xf16>", "{tile.align = 16}"), {
      X: "random:13x56",
      Y: "zeros:16x40",
    });
    expect([
      count(ptx, /ld\.global/g),
      count(ptx, /ld\.global\.nc\.v4\.b32/g),
      count(ptx, /st\.global\.v4\.b32/g),
    ]).toEqual([1, 1, 1]);
  });

  test("are wide or narrow by a run-time test when it is not", () => {
    const args = (width: number) => ({ X: `random:13x${width}`, Y: `random:16x${width}` });
    const { ptx } = checkKernel(copy("memref<?x?xf16>"), {
      target: "sm_80",
      args: args(64),
      moreArgs: [args(56), args(61), args(100)],
    });
    expect(ptx).toMatch(/st\.global\.v4\.b32/);
    expect(ptx).toMatch(/st\.global\.b16/);
  });

  test.each([
    "strided<[1, 40]>",
    "strided<[200, 2], offset: 3>",
    "strided<[?, ?], offset: ?>",
    "strided<[?, 1]>",
  ])("follow %s", (layout) => {
    const type = `memref<40x72xf32, ${layout}>`;
    const body = `%s = tile.alloc : !tile.shared<32x64xf32>
      tile.copy %X[16, 16] to %s
      %t = tile.load %s : tensor<32x64xf32>
      %u = tile.load %X[0, 0] : tensor<32x64xf32>
      %v = arith.addf %t, %u : tensor<32x64xf32>
      tile.store %v to %Y[8, 8]`;
    run(kernel(`%X: ${type}, %Y: ${type}`, body));
  });

  test("cover whole dynamic tensors, in chunks", () => {
    const body =
      "tile.copy %X to %Y\n tile.transpose %X to %Z\n tile.fill %W with %value\n tile.atomic_add %X to %W";
    const source = kernel(
      "%X: memref<?x?x?xf32>, %Y: memref<?x?x?xbf16>, %Z: memref<?x?x?xf32>, %W: memref<?x?x?xf32>, %value: f32",
      body,
      2,
    );
    run(source, {
      X: "random:2x70x150",
      Y: "zeros:3x66x150",
      Z: "zeros:2x150x71",
      W: "zeros:2x70x153",
      value: 1.5,
    });
  });

  test("reach rank 0 and rank 6", () => {
    const body = `%s = tile.alloc : !tile.shared<2x2x3x2x8x8xi16>
      tile.copy %X to %s
      tile.transpose %s to %Y
      %t = tile.load %A : tensor<f64>
      tile.store %t to %B`;
    run(
      kernel(
        "%X: memref<2x2x3x2x8x8xi16>, %Y: memref<2x2x3x2x8x8xi16>, %A: memref<f64>, %B: memref<f64>",
        body,
      ),
    );
  });

  test.each(["i16", "i64", "f64", "bf16"])("add %s atomically", (type) => {
    const source = kernel(
      `%X: memref<3x37x${type}>, %Y: memref<37x${type}>`,
      "tile.atomic_add %X[%block] to %Y",
    ).replace("to (1)", "to (3)");
    const X = HostTensor.from(type, [3, 37], (i) => (i % 9) - 4);
    for (const target of ["sm_80", "sm_90a"])
      run(source, { X, Y: HostTensor.from(type, [37], (i) => i - 20) }, target);
  });

  test("refuse an atomic addition of bytes, which no chip has", () => {
    expect(() => run(kernel("%X: memref<8xi8>, %Y: memref<8xi8>", "tile.atomic_add %X to %Y"))).toThrow(
      /kernel.mlir:3:1: error: .* cannot add i8 atomically/,
    );
  });
});

describe("tensors", () => {
  test.each([1, 3, 32])("of i1, index and f64 cross the threads of %i warps", (warps) => {
    const body = `%x = tile.load %X : tensor<24x24xf64>
      %turned = tile.permute %x by [1, 0] : tensor<24x24xf64>
      %less = arith.cmpf olt, %x, %turned : tensor<24x24xf64>
      %mirror = tile.permute %less by [1, 0] : tensor<24x24xi1>
      %either = arith.xori %less, %mirror : tensor<24x24xi1>
      %i = tile.iota dim(0) from 5 : tensor<24x24xindex>
      %zero = arith.constant dense<0> : tensor<24x24xindex>
      %picked = arith.select %either, %i, %zero : tensor<24x24xi1>, tensor<24x24xindex>
      %sums = tile.reduce add %picked dim(0) : tensor<24xindex>
      %running = tile.scan add %sums dim(0) : tensor<24xindex>
      %out = arith.index_cast %running : tensor<24xindex> to tensor<24xi64>
      tile.store %out to %Y
      %peaks = tile.reduce max %x dim(0) : tensor<24xf64>
      tile.store %peaks to %Z`;
    run(kernel("%X: memref<24x24xf64>, %Y: memref<24xi64>, %Z: memref<24xf64>", body, warps));
  });

  test("skip NaN in max and argmax, whatever the padding", () => {
    const X = HostTensor.from("f32", [3, 37], (i) =>
      i < 37 || i % 5 === 0 ? Number.NaN : i >= 74 ? -Infinity : -(i % 7) - 1,
    );
    const body = `%x = tile.load %X : tensor<3x37xf32>
      %peak = tile.reduce max %x dim(1) : tensor<3xf32>
      %at = tile.reduce argmax %x dim(1) : tensor<3xi32>
      tile.store %peak to %Y
      tile.store %at to %I`;
    const { tensors } = run(kernel("%X: memref<3x37xf32>, %Y: memref<3xf32>, %I: memref<3xi32>", body), {
      X,
    });
    expect([...tensors.Y.toArray()]).toEqual([Number.NaN, -1, -Infinity]);
    expect([...tensors.I.toArray()].map(Number)).toEqual([0, 5, 0]);
  });

  test("that several threads hold are added to memory once", () => {
    const body = `%x = tile.load %X : tensor<2x3xi32>
      %s = tile.reduce add %x dim(1) : tensor<2xi32>
      tile.atomic_add %s to %Y`;
    const args = { X: [1, 2, 3, 4, 5, 6], Y: [100, 200] };
    const { tensors } = run(kernel("%X: memref<2x3xi32>, %Y: memref<2xi32>", body), args);
    expect([...tensors.Y.toArray()].map(Number)).toEqual([106, 215]);
  });

  test("keep a pinned layout", () => {
    const pinned =
      "tensor<32x8xf32, #tile.layout<rank = 2, register = [(2, 1, 4)], lane = [(32, 0, 1)], warp = [(4, 1, 1)]>>";
    const body = `%x = tile.load %X : tensor<32x8xf32>
      %p = tile.convert_layout %x : ${pinned}
      %q = arith.mulf %p, %p : ${pinned}
      %s = tile.reduce add %q dim(1) : tensor<32xf32>
      tile.store %s to %Y`;
    expect(run(kernel("%X: memref<32x8xf32>, %Y: memref<32xf32>", body)).ptx).not.toContain("shfl.sync.bfly");
  });

  test("larger than the scratch space are converted in rounds", () => {
    const body = `%x = tile.load %X : tensor<16x32x32xf32>
      %t = tile.permute %x by [0, 2, 1] : tensor<16x32x32xf32>
      %y = arith.subf %x, %t : tensor<16x32x32xf32>
      tile.store %y to %Y`;
    const { plan } = run(kernel("%X: memref<16x32x32xf32>, %Y: memref<16x32x32xf32>", body, 8));
    expect(plan.functions[0].steps.find(({ step }) => step === "launch").sharedBytes).toBeLessThanOrEqual(
      16 * 1024,
    );
  });

  test("print each element once", () => {
    const body = `%x = tile.load %X : tensor<2x3xi32>
      %s = tile.reduce add %x dim(1) : tensor<2xi32>
      tile.print "100% of", %block, %s
      tile.store %s to %Y`;
    const { printed } = run(kernel("%X: memref<2x3xi32>, %Y: memref<2xi32>", body), {
      X: [1, 2, 3, 4, 5, 6],
    });
    expect(printed.trim().split("\n").sort()).toEqual(["100% of 0", "100% of [0] 6", "100% of [1] 15"]);
  });
});

describe.each(["sm_80", "sm_90a", "sm_100a"])("products on %s", (target) => {
  test.each([
    [1, 1, 1, "f16", "f32", 1],
    [1, 229, 48, "bf16", "f32", 4],
    [64, 64, 24, "f16", "f16", 4],
    [64, 40, 32, "bf16", "bf16", 4],
    [48, 24, 40, "i8", "i64", 3],
    [17, 9, 5, "f64", "f64", 2],
    [16, 16, 8, "i32", "i32", 32],
  ])("%ix%ix%i of %s into %s on %i warps", (m, n, k, input, sum, warps) => {
    const body = `%a = tile.load %A : tensor<${m}x${k}x${input}>
      %b = tile.load %B : tensor<${k}x${n}x${input}>
      %c = tile.load %C : tensor<${m}x${n}x${sum}>
      %d = tile.gemm %a, %b, %c : tensor<${m}x${n}x${sum}>
      tile.store %d to %C`;
    const small = (type: string, shape: number[]) => HostTensor.from(type, shape, (i) => ((i * 7) % 5) - 2);
    const source = kernel(
      `%A: memref<${m}x${k}x${input}>, %B: memref<${k}x${n}x${input}>, %C: memref<${m}x${n}x${sum}>`,
      body,
      warps,
    );
    run(source, { A: small(input, [m, k]), B: small(input, [k, n]), C: small(sum, [m, n]) }, target);
  });
});

test("max of booleans is any, and min is all", () => {
  const source = `func.func @f(%in: memref<3x50xi8>, %any: memref<3xi8>, %all: memref<3xi8>) {
    tile.grid (%block) to (1) step (1) warps(2) {
      %bytes = tile.load %in : tensor<3x50xi8>
      %flags = arith.trunci %bytes : tensor<3x50xi8> to tensor<3x50xi1>
      ${[
        ["max", "any"],
        ["min", "all"],
      ]
        .map(
          ([kind, name]) => `%${kind} = tile.reduce ${kind} %flags dim(1) : tensor<3xi1>
      %wide_${kind} = arith.extui %${kind} : tensor<3xi1> to tensor<3xi8>
      tile.store %wide_${kind} to %${name}`,
        )
        .join("\n")}
    }
    return
  }`;
  const flags = Array.from({ length: 150 }, (_, i) => Number(i === 83 || i >= 100));
  const { tensors } = checkKernel(source, { target: "sm_90a", args: { in: flags } });
  expect([tensors.any.toArray(), tensors.all.toArray()]).toEqual([
    [0, 1, 1],
    [0, 0, 1],
  ]);
});
