/** `cvt.rs`: a value rounds away from zero if adding random bits to its discarded bits carries. */

import type { FloatFormat } from "../../numerics/float-formats.ts";
import { e2m1, e2m3, e3m2, e4m3, e5m2 } from "../../numerics/float-formats.ts";
import { f16, f32, powerOfTwo } from "../../numerics/index.ts";
import type { Warp } from "../machine/warp.ts";
import { B16, B32, type Decoder, F32 } from "../program/decoder.ts";
import type { Run } from "../program/program.ts";
import { reverseBits } from "./bits.ts";
import { forEachLane } from "./bulk-transfer.ts";
import { elementFormat, takeClamp } from "./float-modes.ts";

const FOUR_AT_ONCE: Readonly<Record<string, FloatFormat>> = {
  e4m3x4: e4m3,
  e5m2x4: e5m2,
  e2m3x4: e2m3,
  e3m2x4: e3m2,
  e2m1x4: e2m1,
};

/** The 16 random bits count in the 16 places below the last one that is kept. */
function roundNarrow(format: FloatFormat, value: number, randomBits: number): number {
  const toward = format.encode(value, "zero", true);
  const away = format.encode(value, value < 0 ? "down" : "up", true);
  const fraction = (value - format.decode(toward)) / (format.decode(away) - format.decode(toward));
  return fraction + randomBits / 2 ** 16 >= 1 ? away : toward;
}

/** Each pair of values shares 16 random bits, which the first of the two reads backwards. */
function convertFour(decoder: Decoder, format: FloatFormat): Run {
  decoder.type("f32");
  decoder.need("satfinite");
  const limit = takeClamp(decoder);
  const width = format === e2m1 ? 4 : 8;
  const target = decoder.result(0, width === 4 ? B16 : B32);
  const values = decoder.sources(1, 4, F32);
  const random = decoder.source(2);
  return forEachLane(({ ints, floats }, lane) => {
    const bits = ints[random + lane];
    const evenBytes = (word: number): number => ((word >>> 8) & 0xff00) | (word & 0xff);
    const pairs = width === 4 ? [evenBytes(bits >>> 8), evenBytes(bits)] : [bits >>> 16, bits & 0xffff];
    ints[target + lane] = values.reduce((packed, slot, index) => {
      const shared = pairs[index >> 1];
      const own = index % 2 === 0 ? reverseBits(shared) >>> 16 : shared;
      return (packed << width) | roundNarrow(format, limit(floats[slot + lane]), own);
    }, 0);
  });
}

export function convertStochastically(decoder: Decoder): Run {
  const narrow = decoder.take(...Object.keys(FOUR_AT_ONCE));
  if (narrow) return convertFour(decoder, FOUR_AT_ONCE[narrow]);
  const format = elementFormat(decoder.type("f16x2 bf16x2"));
  decoder.type("f32");
  const finite = decoder.flag("satfinite");
  const limit = takeClamp(decoder);
  const [upper, lower] = [decoder.source(1, F32), decoder.source(2, F32)];
  const random = decoder.source(3);
  const target = decoder.result(0);
  const discarded = 2 ** (f32.fractionBits - format.fractionBits) - 1;

  /** Outside the exponents of f16, the ISA does not say which bits the random ones are added to. */
  const isDefined = (size: number): boolean => {
    if (format !== f16 || !Number.isFinite(size)) return true;
    return size < powerOfTwo(f16.minExponent) ? f16.round(size) === size : finite || size < 2 ** 16;
  };
  const round = (warp: Warp, lane: number, slot: number, randomBits: number): number => {
    const value = limit(warp.floats[slot + lane]);
    if (!isDefined(Math.abs(value)))
      warp.fail("unsupported", lane, `rounding ${value}, outside the normal range of f16, is not modelled`);
    const carries = (warp.ints[slot + lane] & discarded) + (randomBits & discarded) > discarded;
    return format.encode(value, !carries ? "zero" : value < 0 ? "down" : "up", finite);
  };
  return forEachLane((warp, lane) => {
    const bits = warp.ints[random + lane];
    warp.ints[target + lane] = (round(warp, lane, upper, bits >>> 16) << 16) | round(warp, lane, lower, bits);
  });
}
