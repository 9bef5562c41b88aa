/** The GEMM example at full size, and with its tiles, warps, type and transposes changed. */
import { describe, expect, it } from "vitest";
import { compareTensors, compile, HostTensor } from "../../runtime/index.ts";
import { example, gpu } from "../harness/check-kernel.ts";

const SAMPLES = 4000;

interface Variant {
  readonly tile?: readonly [m: number, n: number, k: number];
  readonly warps?: number;
  readonly type?: "bf16" | "f16";
  /** Stored with K as the outer axis. */
  readonly turnA?: boolean;
  readonly turnB?: boolean;
}

function sourceOf({
  tile: [m, n, k] = [128, 256, 64],
  warps = 8,
  type = "bf16",
  turnA,
  turnB,
}: Variant): string {
  const edits = [
    ["constant 64", `constant ${k}`],
    ["step (128, 256) warps(8)", `step (${m}, ${n}) warps(${warps})`],
    [
      "%a = tile.alloc : !tile.shared<128x64",
      `%a = tile.alloc : !tile.shared<${turnA ? `${k}x${m}` : `${m}x${k}`}`,
    ],
    [
      "%b = tile.alloc : !tile.shared<256x64",
      `%b = tile.alloc : !tile.shared<${turnB ? `${k}x${n}` : `${n}x${k}`}`,
    ],
    ["tensor<128x256", `tensor<${m}x${n}`],
    ["transpose_b", `${turnA ? "transpose_a" : ""} ${turnB ? "" : "transpose_b"}`],
    ["bf16", type],
    ...(turnA
      ? [
          ["%rows, %K", "%K, %rows"],
          ["%A[%m, %k]", "%A[%k, %m]"],
        ]
      : []),
    ...(turnB ? [["%B[%n, %k]", "%B[%k, %n]"]] : []),
  ];
  return edits.reduce((source, [old, replacement]) => {
    expect(source).toContain(old);
    return source.replaceAll(old, replacement);
  }, example("gemm"));
}

/** Every element must be written, and a sample that includes the last row and column must be right. */
function expectProduct(variant: Variant, m: number, n: number, k: number) {
  const { type = "bf16", turnA, turnB } = variant;
  const A = HostTensor.random(type, turnA ? [k, m] : [m, k], 1);
  const B = HostTensor.random(type, turnB ? [k, n] : [n, k], 2);
  const C = HostTensor.zeros(type, [m, n]);
  C.storage.fill(0xff);
  compile(sourceOf(variant), { cache: false })(A, B, C);
  expect(new Uint16Array(C.storage.buffer).indexOf(0xffff)).toBe(-1);
  const [a, b, c] = [A, B, C].map((tensor) => tensor.reader() as (index: number) => number);
  const places = Array.from({ length: SAMPLES }, (_, i) => [
    i % 7 ? (i * 7919) % m : m - 1,
    i % 5 ? (i * 104729 + (i >> 3)) % n : n - 1,
  ]);
  const sums = places.map(([row, column]) => {
    let sum = 0;
    for (let i = 0; i < k; i++)
      sum += a(turnA ? i * m + row : row * k + i) * b(turnB ? i * n + column : column * k + i);
    return sum;
  });
  const got = HostTensor.from(
    type,
    [SAMPLES],
    places.map(([row, column]) => c(row * n + column)),
  );
  expect(compareTensors(got, HostTensor.from(type, [SAMPLES], sums)).examples).toEqual([]);
}

describe.skipIf(!gpu)("examples/gemm.mlir on the GPU", () => {
  it.each([
    [4096, 4096, 4096],
    [4000, 4104, 4040],
    [1, 8, 8],
    [9, 8, 0],
  ])("is right at %ix%ix%i", (m, n, k) => expectProduct({}, m, n, k));

  it.each<Variant>([
    { tile: [64, 64, 32], warps: 4 },
    { tile: [128, 128, 128], warps: 4 },
    { tile: [256, 128, 64] },
    { tile: [192, 96, 16], warps: 12 },
    { tile: [32, 48, 32], warps: 2 },
    { type: "f16" },
    { turnA: true },
    { turnB: true },
    { turnA: true, turnB: true, type: "f16", tile: [128, 176, 64] },
  ])("is right with %j", (variant) => expectProduct(variant, 2120, 2312, 520));
});
