import fc from "fast-check";
import { describe, expect, it } from "vitest";
import {
  bf16,
  divideF64,
  e2m1,
  e4m3,
  e5m2,
  e8m0,
  f16,
  f32,
  floatFromBits,
  floatToBits,
  fmaF32,
  fmaF64,
  roundFloat,
  tf32,
} from "../../numerics/index.ts";

describe.each(Object.entries({ f16, bf16, e4m3, e5m2, e2m1 }))("%s", (_, format) => {
  it("rounds each value to itself, and what lies between two neighbours to the right one", () => {
    const wrong: number[] = [];
    for (let bits = 0; bits < format.encode(format.maxFinite); bits++) {
      const [low, high] = [format.decode(bits), format.decode(bits + 1)];
      const middle = (low + high) / 2;
      const got = [
        format.encode(low),
        format.encode(middle),
        format.encode(middle * (1 - 2 ** -52)),
        format.encode(middle * (1 + 2 ** -52)),
      ];
      got.push(
        format.encode(middle, "away"),
        format.encode(middle, "zero"),
        format.encode(middle, "up"),
        format.encode(-middle, "up") - 2 ** (format.width - 1),
      );
      if (
        !(low < high) ||
        got.join() !== [bits, bits + (bits & 1), bits, bits + 1, bits + 1, bits, bits + 1, bits].join()
      )
        wrong.push(bits);
    }
    expect(wrong).toEqual([]);
  });
});

it("knows each format's extremes", () => {
  expect([f16, bf16, e4m3, e5m2, e2m1].map(({ maxFinite }) => maxFinite)).toEqual([
    65504,
    255 * 2 ** 120,
    448,
    57344,
    6,
  ]);
  expect([f16.decode(1), e4m3.decode(1), f16.round(65519.9), f16.round(65520), f16.round(-1e-9)]).toEqual([
    2 ** -24,
    2 ** -9,
    65504,
    Infinity,
    -0,
  ]);
  expect([e4m3.encode(1e9), e4m3.encode(-Infinity), e5m2.encode(Infinity), e4m3.encode(Number.NaN)]).toEqual([
    0x7e, 0xfe, 0x7b, 0x7f,
  ]);
  expect([e5m2.decode(0x7c), e4m3.decode(0xff), e5m2.encode(Infinity, "nearest", false)]).toEqual([
    Infinity,
    Number.NaN,
    0x7c,
  ]);
  expect([0, 1, 2.9, 3, 2 ** 200, Number.NaN].map((value) => e8m0.encode(value))).toEqual([
    0, 127, 128, 129, 254, 255,
  ]);
  expect([tf32.encode(1 + 2 ** -11), tf32.encode(1 + 3 * 2 ** -11)]).toEqual([0x3f800000, 0x3f804000]);
});

it("rounds once from a double, not through f32", () => {
  expect(roundFloat("bf16", 1 + 2 ** -8 + 2 ** -40)).toBe(1 + 2 ** -7);
});

it("agrees with the machine's own f32 and f64", () => {
  fc.assert(
    fc.property(
      fc.double({ noNaN: true }),
      fc.double({ min: -(2 ** 129), max: 2 ** 129, noNaN: true }),
      (any, inRange) => {
        expect(floatFromBits("f64", floatToBits("f64", any))).toBe(any);
        expect([f32.encode(inRange, "down"), f32.encode(inRange, "up")].map(f32.decode)).toContain(
          Math.fround(inRange),
        );
        expect(fmaF64(any, 1, inRange)).toBe(any + inRange);
        expect([divideF64(any, inRange, "down"), divideF64(any, inRange, "up")]).toContainEqual(
          any / inRange,
        );
      },
    ),
  );
});

it("fuses with a single rounding", () => {
  // The exact result is just below a tie, which the sum in doubles would round onto.
  const [a, b, c] = [1 + 2 ** -23, 2 ** -24 * (1 - 2 ** -23), 1 + 2 ** -23];
  expect([fmaF32(a, b, c), Math.fround(a * b + c)]).toEqual([c, 1 + 2 ** -22]);
  expect(fmaF64(1 + 2 ** -52, 1 - 2 ** -52, -1)).toBe(-(2 ** -104));
});
