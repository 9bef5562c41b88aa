/** 64-bit integers as pairs of words. A function returns the low word and leaves the high one in HIGH. */
import { HIGH } from "./lanewise.ts";

export function wide(low: number, high: number): number {
  HIGH[0] = high;
  return low;
}

export function add64(aLow: number, aHigh: number, bLow: number, bHigh: number): number {
  const low = (aLow + bLow) | 0;
  return wide(low, aHigh + bHigh + (low >>> 0 < aLow >>> 0 ? 1 : 0));
}

export function subtract64(aLow: number, aHigh: number, bLow: number, bHigh: number): number {
  return wide((aLow - bLow) | 0, aHigh - bHigh - (aLow >>> 0 < bLow >>> 0 ? 1 : 0));
}

/** The upper word of the unsigned product. */
export function multiplyHighUnsigned(a: number, b: number): number {
  // The product as a double is off by less than 2 ** 11, and its low word is known exactly.
  return Math.round(((a >>> 0) * (b >>> 0) - (Math.imul(a, b) >>> 0)) / 2 ** 32) | 0;
}

export function multiplyHighSigned(a: number, b: number): number {
  return (multiplyHighUnsigned(a, b) - (a < 0 ? b : 0) - (b < 0 ? a : 0)) | 0;
}

export function multiply64(aLow: number, aHigh: number, bLow: number, bHigh: number): number {
  return wide(
    Math.imul(aLow, bLow),
    multiplyHighUnsigned(aLow, bLow) + Math.imul(aLow, bHigh) + Math.imul(aHigh, bLow),
  );
}

export function shiftLeft64(low: number, high: number, count: number): number {
  if (count >= 32) return wide(0, count >= 64 ? 0 : low << count);
  return wide(low << count, (high << count) | ((low >>> 1) >>> (31 - count)));
}

/** `fill` is the word that comes in from the left: 0, or the sign. */
export function shiftRight64(low: number, high: number, fill: number, count: number): number {
  if (count >= 64) return wide(fill, fill);
  const upper = (high >>> count) | ((fill << 1) << (31 - (count & 31)));
  return count >= 32 ? wide(upper, fill) : wide((low >>> count) | ((high << 1) << (31 - count)), upper);
}

/** Negative, zero or positive, as a is below, equal to or above b. */
export function compare64(aLow: number, aHigh: number, bLow: number, bHigh: number, signed: boolean): number {
  if (aHigh === bHigh) return (aLow >>> 0) - (bLow >>> 0);
  return signed ? aHigh - bHigh : (aHigh >>> 0) - (bHigh >>> 0);
}
