/** `cvt.rs`: a value rounds away from zero if adding random bits to its discarded bits carries. */
import { f16, f32, powerOfTwo } from "../../numerics/index.ts";
import type { Warp } from "../machine/warp.ts";
import { type Decoder, F32 } from "../program/decoder.ts";
import type { Run } from "../program/program.ts";
import { forEachLane } from "./bulk-transfer.ts";
import { elementFormat, takeClamp } from "./float-modes.ts";

export function convertStochastically(decoder: Decoder): Run {
  if (decoder.match(/x4$/)) decoder.unsupported("how four values share their random bits");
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
