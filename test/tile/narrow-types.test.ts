/** Conversions of fp8, fp4 and int4, with and without the chip's instructions, against the interpreter and known values. */
import { expect, it } from "vitest";
import { floatFormats } from "../../numerics/index.ts";
import { checkKernel, HostTensor } from "../harness/check-kernel.ts";

const formats = { f8E4M3FN: floatFormats.e4m3, f8E5M2: floatFormats.e5m2, f4E2M1FN: floatFormats.e2m1 };
const cases = (["sm_80", "sm_90a", "sm_100a"] as const).flatMap((target) =>
  Object.keys(formats).map((type) => [type, target] as const),
);
const exactly = { absolute: 0, relative: 0 };

it.each(cases)("converts every %s, and every tie between two, on %s", (type, target) => {
  const { width, decode, encode } = formats[type];
  const numbers = Array.from({ length: 2 ** width }, (_, code) => decode(code));
  const ties = numbers.map((value, code) => (value + (numbers[code + 1] ?? 0)) / 2);
  const given = [
    ...numbers,
    ...[1, 1 + 2 ** -23, 1 - 2 ** -23].flatMap((nudge) => ties.map((tie) => tie * nudge)),
  ];
  given.splice(-8, 8, Infinity, -Infinity, Number.NaN, 1e30, -1e30, 1e-30, -1e-45, 1e5);
  const [count, bytes] = [given.length, (given.length * width) / 8];
  const source = `func.func @f(%X: memref<${count}xf32>, %Codes: memref<256xi8>, %Y: memref<${bytes}xi8>, %Z: memref<${2048 / width}xf32>) {
    tile.grid (%i) to (1) step (1) warps(1) {
      %x = tile.load %X : tensor<${count}xf32>
      %narrow = arith.truncf %x : tensor<${count}xf32> to tensor<${count}x${type}>
      %y = tile.bitcast %narrow : tensor<${bytes}xi8>
      tile.store %y to %Y
      %codes = tile.load %Codes : tensor<256xi8>
      %all = tile.bitcast %codes : tensor<${2048 / width}x${type}>
      %z = arith.extf %all : tensor<${2048 / width}x${type}> to tensor<${2048 / width}xf32>
      tile.store %z to %Z
    }
    return
  }`;
  const Codes = HostTensor.from("i8", [256], (i) => i);
  const { Y, Z } = checkKernel(source, {
    target,
    args: { X: given, Codes, Y: "zeros", Z: "zeros" },
    tolerance: exactly,
  }).tensors;
  const codeAt = (read, i: number) =>
    (Number(read((i * width) >> 3)) >> ((i * width) & 7)) & (2 ** width - 1);
  expect(given.map((_, i) => codeAt(Y.reader(), i))).toEqual(
    given.map((value) => encode(Math.fround(value))),
  );
  const decoded = Array.from({ length: 2048 / width }, (_, i) => Z.reader()(i));
  expect(decoded).toEqual(decoded.map((_, i) => decode(codeAt(Codes.reader(), i))));
});

it.each(["sm_80", "sm_100a"] as const)("computes with, transposes and packs 4-bit values on %s", (target) => {
  const source = `func.func @f(%X: memref<32x16xi8>, %Y: memref<32x16xi8>, %Z: memref<32x16xi8>, %S: memref<32xf32>) {
    tile.grid (%i) to (1) step (1) warps(2) {
      %bytes = tile.load %X : tensor<32x16xi8>
      %x = tile.bitcast %bytes : tensor<32x32xi4>
      %turned = tile.permute %x by [1, 0] : tensor<32x32xi4>
      %sum = arith.addi %x, %turned : tensor<32x32xi4>
      %most = arith.maxsi %sum, %x : tensor<32x32xi4>
      %y = tile.bitcast %most : tensor<32x16xi8>
      tile.store %y to %Y
      %f = arith.sitofp %x : tensor<32x32xi4> to tensor<32x32xf4E2M1FN>
      %g = tile.permute %f by [1, 0] : tensor<32x32xf4E2M1FN>
      %h = arith.subf %f, %g : tensor<32x32xf4E2M1FN>
      %z = tile.bitcast %h : tensor<32x16xi8>
      tile.store %z to %Z
      %peak = tile.reduce max %x dim(1) : tensor<32xi4>
      %s = arith.sitofp %peak : tensor<32xi4> to tensor<32xf32>
      tile.store %s to %S
    }
    return
  }`;
  const X = HostTensor.from("i8", [32, 16], (i) => (i < 16 ? 0x93 : i * 37));
  const { S } = checkKernel(source, {
    target,
    args: { X, Y: "zeros", Z: "zeros", S: "zeros" },
    tolerance: exactly,
  }).tensors;
  expect(S.reader()(0)).toBe(3);
});
