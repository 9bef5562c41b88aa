/** MLIR's float types, as exact conversions between bit patterns, numbers and decimal text. */
import { floatFromBits, floatToBits } from "../numerics/float-formats.ts";
import { type Decimal, decimalText, parseDecimal } from "./decimal.ts";

/**
 * Where infinities and NaNs are. `ieee`: in the top exponent. `nan`: one NaN, all ones.
 * `fnuz`: one NaN, in place of negative zero. `none`: nowhere. `scale`: as `nan`, with no sign or zero.
 */
type Specials = "ieee" | "nan" | "fnuz" | "none" | "scale";
type Format = readonly [exponentBits: number, fractionBits: number, specials: Specials, bias?: number];

const FORMATS = {
  f16: [5, 10, "ieee"],
  bf16: [8, 7, "ieee"],
  tf32: [8, 10, "ieee"],
  f32: [8, 23, "ieee"],
  f64: [11, 52, "ieee"],
  f80: [15, 63, "ieee"],
  f128: [15, 112, "ieee"],
  f8E5M2: [5, 2, "ieee"],
  f8E4M3: [4, 3, "ieee"],
  f8E3M4: [3, 4, "ieee"],
  f8E4M3FN: [4, 3, "nan"],
  f8E5M2FNUZ: [5, 2, "fnuz", 16],
  f8E4M3FNUZ: [4, 3, "fnuz", 8],
  f8E4M3B11FNUZ: [4, 3, "fnuz", 11],
  f8E8M0FNU: [8, 0, "scale"],
  f6E2M3FN: [2, 3, "none"],
  f6E3M2FN: [3, 2, "none"],
  f4E2M1FN: [2, 1, "none"],
} as const satisfies Record<string, Format>;

export type FloatName = keyof typeof FORMATS;

export function isFloatName(name: string): name is FloatName {
  return Object.hasOwn(FORMATS, name);
}

export function floatWidth(name: FloatName): number {
  const [exponentBits, fractionBits, specials] = FORMATS[name];
  return exponentBits + fractionBits + (specials === "scale" ? 0 : name === "f80" ? 2 : 1);
}

/** Bits in the significand, the hidden one included. */
function floatPrecision(name: FloatName): number {
  return FORMATS[name][1] + 1;
}

function describe(name: FloatName): {
  fraction: bigint;
  specials: Specials;
  lowest: number;
  sign: bigint;
  top: bigint;
} {
  const [exponentBits, fractionBits, specials, bias = 2 ** (exponentBits - 1) - 1]: Format = FORMATS[name];
  const fraction = BigInt(fractionBits);
  const sign = 1n << BigInt(exponentBits + fractionBits);
  const reserved = { ieee: 1n << fraction, nan: 1n, scale: 1n, fnuz: 0n, none: 0n }[specials];
  // `lowest` is the exponent of the smallest step, and `top` the largest finite magnitude's bits.
  return { fraction, specials, lowest: 1 - bias - fractionBits, sign, top: sign - 1n - reserved };
}

/** f80 stores the leading bit that the others hide. */
const F80_FRACTION = (1n << 63n) - 1n;
const hideLeadingBit = (bits: bigint): bigint => ((bits >> 64n) << 63n) | (bits & F80_FRACTION);
function showLeadingBit(bits: bigint): bigint {
  const leading = (bits >> 63n) & 0x7fffn ? 1n << 63n : 0n;
  return ((bits >> 63n) << 64n) | leading | (bits & F80_FRACTION);
}

/** significand * 2 ** exponent */
interface Finite {
  readonly negative: boolean;
  readonly significand: bigint;
  readonly exponent: number;
}

/** Infinities and NaN come back as numbers. */
function unpack(name: FloatName, stored: bigint): Finite | number {
  const { fraction, specials, lowest, sign, top } = describe(name);
  const bits = name === "f80" ? hideLeadingBit(stored) : stored;
  const magnitude = bits & (sign - 1n);
  const negative = bits >= sign;
  if (specials === "fnuz" && bits === sign) return Number.NaN;
  if (magnitude > top) {
    if (specials !== "ieee" || magnitude !== top + 1n) return Number.NaN;
    return negative ? -Infinity : Infinity;
  }
  const field = magnitude >> fraction;
  if (field === 0n && specials !== "scale") return { negative, significand: magnitude, exponent: lowest };
  const significand = magnitude - ((field - 1n) << fraction);
  return { negative, significand, exponent: lowest + Number(field) - 1 };
}

const bitLength = (value: bigint): number => value.toString(2).length;

/** The magnitude bits nearest to numerator / denominator, ties to even; may exceed the format. */
function roundRatio(name: FloatName, numerator: bigint, denominator: bigint): bigint {
  const { fraction, specials, lowest } = describe(name);
  if (numerator === 0n) return 0n;
  const scaled = (exponent: number): [bigint, bigint] =>
    exponent >= 0
      ? [numerator, denominator << BigInt(exponent)]
      : [numerator << BigInt(-exponent), denominator];
  const estimate = bitLength(numerator) - bitLength(denominator);
  const [above, below] = scaled(estimate);
  const leading = above >= below ? estimate : estimate - 1;
  const step = Math.max(leading - Number(fraction), specials === "scale" ? lowest - 1 : lowest);
  const [top, bottom] = scaled(step);
  const [whole, twiceRest] = [top / bottom, (top % bottom) * 2n];
  const rounded = twiceRest > bottom || (twiceRest === bottom && whole & 1n) ? whole + 1n : whole;
  const bits = (BigInt(step - lowest) << fraction) + rounded;
  return bits < 0n ? 0n : bits;
}

function nanBits(name: FloatName): bigint {
  const { fraction, specials, sign, top } = describe(name);
  if (specials === "ieee") return top + 1n + (1n << (fraction - 1n));
  return specials === "fnuz" ? sign : sign - 1n;
}

/** Overflow gives infinity, or NaN where there is none, or the largest number where there is neither. */
function pack(name: FloatName, negative: boolean, magnitude: bigint | "nan"): bigint {
  const { specials, sign, top } = describe(name);
  let bits: bigint;
  if (magnitude === "nan" || (magnitude > top && specials !== "ieee")) bits = nanBits(name);
  else bits = magnitude > top ? top + 1n : magnitude;
  if (negative && specials !== "scale" && !(specials === "fnuz" && bits === 0n)) bits |= sign;
  return name === "f80" ? showLeadingBit(bits) : bits;
}

function roundFinite(name: FloatName, { negative, significand, exponent }: Finite): bigint {
  const [up, down] = [BigInt(Math.max(exponent, 0)), BigInt(Math.max(-exponent, 0))];
  return pack(name, negative, roundRatio(name, significand << up, 1n << down));
}

/** Rounds to nearest, ties to even. Nothing saturates, and NaN becomes the positive quiet NaN. */
export function floatBits(name: FloatName, value: number): bigint {
  if (Number.isNaN(value)) return pack(name, false, "nan");
  if (name === "f64" || name === "f32") return floatToBits(name, value);
  const parts = unpack("f64", floatToBits("f64", value));
  return typeof parts === "number" ? pack(name, value < 0, describe(name).sign) : roundFinite(name, parts);
}

/** Exact, except for f80 and f128. */
export function floatValue(name: FloatName, bits: bigint): number {
  if (name === "f64" || name === "f32") return floatFromBits(name, bits);
  const parts = unpack(name, bits);
  return typeof parts === "number" ? parts : floatFromBits("f64", roundFinite("f64", parts));
}

/** Beyond this power of ten, every format overflows or underflows. */
const DECIMAL_EXPONENT_LIMIT = 5000;

function roundDecimal(name: FloatName, { negative, digits, exponent }: Decimal): bigint {
  const reach = DECIMAL_EXPONENT_LIMIT + digits.toString().length;
  const power = 10n ** BigInt(Math.min(Math.abs(exponent), reach));
  return pack(
    name,
    negative,
    exponent >= 0 ? roundRatio(name, digits * power, 1n) : roundRatio(name, digits, power),
  );
}

/** Like MLIR, reads a literal as a double first, unless the type is wider than that. */
export function floatBitsOfLiteral(name: FloatName, literal: string): bigint {
  return floatWidth(name) > 64 ? roundDecimal(name, parseDecimal(literal)) : floatBits(name, Number(literal));
}

/** As MLIR prints it: six digits if they suffice, else as many as the type can need, else the bits. */
export function floatText(name: FloatName, bits: bigint): string {
  const parts = unpack(name, bits);
  if (typeof parts !== "number") {
    const { negative, significand, exponent } = parts;
    const short = decimalText(negative, significand, exponent, "short");
    if (floatBitsOfLiteral(name, short) === bits) return short;
    const long = decimalText(
      negative,
      significand,
      exponent,
      2 + Math.floor((floatPrecision(name) * 59) / 196),
    );
    if (long.includes(".") && floatBitsOfLiteral(name, long) === bits) return long;
  }
  return `0x${bits.toString(16).toUpperCase()}`;
}
