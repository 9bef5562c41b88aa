/** The float formats of GPU kernels, as exact conversions between JavaScript numbers and bit patterns. */

export type NarrowFloatName = "f16" | "bf16" | "f32" | "tf32" | "e4m3" | "e5m2" | "e8m0" | "e2m1";
export type FloatName = NarrowFloatName | "f64";

/** To nearest with ties to even or away from zero, toward zero, toward -infinity, toward +infinity. */
export type Rounding = "nearest" | "away" | "zero" | "down" | "up";

/** A format of at most 32 bits. Bit patterns are unsigned. */
export interface FloatFormat {
  /** Storage width. tf32 takes 32 bits, of which the low 13 are zero. */
  readonly width: number;
  readonly fractionBits: number;
  /** Exponent of the smallest normal number. */
  readonly minExponent: number;
  readonly maxFinite: number;
  /**
   * Rounds once, from the double. With `saturate`, which is the default for 8 bits or fewer, values beyond
   * `maxFinite` and infinities give `maxFinite`.
   */
  encode(value: number, rounding?: Rounding, saturate?: boolean): number;
  decode(bits: number): number;
  /** The nearest number that the format holds: `decode(encode(value))`. */
  round(value: number): number;
}

export interface BinaryFormatSpec {
  readonly exponentBits: number;
  readonly fractionBits: number;
  /** What the all-ones exponent holds: IEEE's infinity and NaNs, a single NaN, or only finite numbers. */
  readonly specials: "ieee" | "nan" | "none";
  /** Zero bits stored below the fraction. */
  readonly padding?: number;
}

const double = new Float64Array(1);
const doubleWords = new Uint32Array(double.buffer);
const doubleBits = new BigUint64Array(double.buffer);
const single = new Float32Array(1);
const singleBits = new Uint32Array(single.buffer);

const POWER_BIAS = 1074;
const powers = new Float64Array(POWER_BIAS + 1024);
powers[0] = Number.MIN_VALUE;
for (let i = 1; i < powers.length; i++) powers[i] = powers[i - 1] * 2;

/** 2 ** exponent, for -1074 <= exponent <= 1023. */
export function powerOfTwo(exponent: number): number {
  return powers[exponent + POWER_BIAS];
}

/** The unbiased exponent field of a double: floor(log2 |value|) for normal numbers, -1023 for zero. */
export function exponentOf(value: number): number {
  double[0] = value;
  return ((doubleWords[1] >>> 20) & 0x7ff) - 1023;
}

function roundMagnitude(magnitude: number, rounding: Rounding, negative: boolean): number {
  if (rounding === "nearest") return magnitude + 2 ** 52 - 2 ** 52;
  if (rounding === "away") return Math.round(magnitude);
  return rounding === (negative ? "down" : "up") ? Math.ceil(magnitude) : Math.floor(magnitude);
}

/** A sign, exponent and fraction format with subnormals. */
function binaryFormat(spec: BinaryFormatSpec): FloatFormat {
  const { exponentBits, fractionBits, specials, padding = 0 } = spec;
  const signShift = exponentBits + fractionBits;
  const allOnes = 2 ** signShift - 1;
  const hidden = 2 ** fractionBits;
  const infinity = allOnes + 1 - hidden;
  const maxBits = { ieee: infinity - 1, nan: allOnes - 1, none: allOnes }[specials];
  const overflowBits = Math.min(maxBits + 1, allOnes);
  const minExponent = 2 - 2 ** (exponentBits - 1);
  const width = signShift + 1 + padding;

  function decode(stored: number): number {
    const bits = stored >>> padding;
    const field = bits & allOnes;
    const exponent = field >>> fractionBits;
    let magnitude: number;
    if (field > maxBits) magnitude = specials === "ieee" && field === infinity ? Infinity : Number.NaN;
    else if (exponent === 0) magnitude = field * powerOfTwo(minExponent - fractionBits);
    else
      magnitude = ((field & (hidden - 1)) + hidden) * powerOfTwo(exponent - 1 + minExponent - fractionBits);
    return (bits >>> signShift) & 1 ? -magnitude : magnitude;
  }

  function encode(value: number, rounding: Rounding = "nearest", saturate: boolean = width <= 8): number {
    if (Number.isNaN(value)) return (allOnes << padding) >>> 0;
    double[0] = value;
    const high = doubleWords[1];
    const sign = high >>> 31;
    const exponent = Math.max(((high >>> 20) & 0x7ff) - 1023, minExponent);
    let field: number;
    if (exponent === 1024) field = saturate ? maxBits : overflowBits;
    else {
      const scaled = Math.abs(value) * powerOfTwo(fractionBits - exponent);
      // The hidden bit carries into the exponent field, also when rounding up reaches the next binade.
      field = (exponent - minExponent) * hidden + roundMagnitude(scaled, rounding, sign === 1);
      if (field > maxBits) {
        const inward = rounding === "zero" || rounding === (sign ? "up" : "down");
        field = saturate || inward ? maxBits : overflowBits;
      }
    }
    return (((sign << signShift) | field) << padding) >>> 0;
  }

  const maxFinite = decode(maxBits << padding);
  return { width, fractionBits, minExponent, maxFinite, encode, decode, round: (x) => decode(encode(x)) };
}

function decodeSingle(bits: number): number {
  singleBits[0] = bits;
  return single[0];
}

const genericSingle = binaryFormat({ exponentBits: 8, fractionBits: 23, specials: "ieee" });
const genericBrain = binaryFormat({ exponentBits: 8, fractionBits: 7, specials: "ieee" });

export const f32: FloatFormat = {
  ...genericSingle,
  encode(value: number, rounding: Rounding = "nearest", saturate: boolean = false): number {
    if (rounding !== "nearest" || saturate || Number.isNaN(value)) {
      return genericSingle.encode(value, rounding, saturate);
    }
    single[0] = value;
    return singleBits[0];
  },
  decode: decodeSingle,
  round: Math.fround,
};
export const bf16: FloatFormat = { ...genericBrain, decode: (bits) => decodeSingle(bits << 16) };
export const f16: FloatFormat = binaryFormat({ exponentBits: 5, fractionBits: 10, specials: "ieee" });
export const tf32: FloatFormat = binaryFormat({
  exponentBits: 8,
  fractionBits: 10,
  specials: "ieee",
  padding: 13,
});
export const e4m3: FloatFormat = binaryFormat({ exponentBits: 4, fractionBits: 3, specials: "nan" });
export const e5m2: FloatFormat = binaryFormat({ exponentBits: 5, fractionBits: 2, specials: "ieee" });
export const e3m2: FloatFormat = binaryFormat({ exponentBits: 3, fractionBits: 2, specials: "none" });
export const e2m3: FloatFormat = binaryFormat({ exponentBits: 2, fractionBits: 3, specials: "none" });
export const e2m1: FloatFormat = binaryFormat({ exponentBits: 2, fractionBits: 1, specials: "none" });

function encodeScale(value: number, rounding: Rounding = "nearest", saturate: boolean = true): number {
  if (Number.isNaN(value)) return 0xff;
  const magnitude = Math.min(Math.max(Math.abs(value), powerOfTwo(-127)), powerOfTwo(128));
  const exponent = exponentOf(magnitude);
  const bits = exponent + 126 + roundMagnitude(magnitude * powerOfTwo(-exponent), rounding, false);
  return saturate ? Math.min(bits, 0xfe) : bits;
}

function decodeScale(bits: number): number {
  return (bits & 0xff) === 0xff ? Number.NaN : powerOfTwo((bits & 0xff) - 127);
}

/** The block-scale format: a bare power of two. It has no sign and no zero; 0 encodes as 2 ** -127. */
export const e8m0: FloatFormat = {
  width: 8,
  fractionBits: 0,
  minExponent: -127,
  maxFinite: 2 ** 127,
  encode: encodeScale,
  decode: decodeScale,
  round: (value) => decodeScale(encodeScale(value)),
};

export const floatFormats: Readonly<Record<NarrowFloatName, FloatFormat>> = {
  f16,
  bf16,
  f32,
  tf32,
  e4m3,
  e5m2,
  e8m0,
  e2m1,
};

export function floatWidth(name: FloatName): number {
  return name === "f64" ? 64 : floatFormats[name].width;
}

/** Rounds to nearest even; formats of 8 bits or fewer saturate. */
export function roundFloat(name: FloatName, value: number): number {
  return name === "f64" ? value : floatFormats[name].round(value);
}

export function floatToBits(name: FloatName, value: number): bigint {
  if (name !== "f64") return BigInt(floatFormats[name].encode(value));
  double[0] = value;
  return doubleBits[0];
}

export function floatFromBits(name: FloatName, bits: bigint): number {
  if (name !== "f64") return floatFormats[name].decode(Number(BigInt.asUintN(32, bits)));
  doubleBits[0] = bits;
  return double[0];
}

const decodeTables = new Map<FloatFormat, Float32Array>();

/** The value of every bit pattern of a format of at most 16 bits, for inner loops. Built on first use. */
export function decodeTable(format: FloatFormat): Float32Array {
  let table = decodeTables.get(format);
  if (!table) {
    table = new Float32Array(2 ** format.width);
    for (let bits = 0; bits < table.length; bits++) table[bits] = format.decode(bits);
    decodeTables.set(format, table);
  }
  return table;
}
