import { expect, test } from "vitest";
import { alignUp, ceilDivide, floorDivide, gcd, isPowerOfTwo } from "../../numerics/integers.ts";

test("gcd ignores signs, and takes zero for a multiple of everything", () => {
  expect([gcd(12, 18), gcd(-12, 18), gcd(12, -18), gcd(0, -5), gcd(0, 0)]).toEqual([6, 6, 6, 5, 0]);
});

test("powers of two are told from their neighbours at every size", () => {
  for (let exponent = 2; exponent < 53; exponent++) {
    expect([-1, 0, 1].map((step) => isPowerOfTwo(2 ** exponent + step))).toEqual([false, true, false]);
  }
  expect([1, 2, 0, -4, 0.5, Infinity, Number.NaN].filter(isPowerOfTwo)).toEqual([1, 2]);
});

test("alignUp keeps multiples", () => {
  expect([0, 1, 24, 25].map((value) => alignUp(value, 24))).toEqual([0, 24, 24, 48]);
});

test.each([
  [7n, 2n, 3n, 4n],
  [-7n, 2n, -4n, -3n],
  [7n, -2n, -4n, -3n],
  [-7n, -2n, 3n, 4n],
  [-6n, 2n, -3n, -3n],
])("%s / %s lies from %s to %s", (lhs, rhs, floor, ceiling) => {
  expect([floorDivide(lhs, rhs), ceilDivide(lhs, rhs)]).toEqual([floor, ceiling]);
});
