/** The block scales of mma.sync, which come in registers. */
import { e4m3, e8m0 } from "../../numerics/index.ts";
import { WHOLE_WARP } from "../checks/access.ts";
import type { Warp } from "../machine/warp.ts";
import { A, B, scaleRange } from "../matrix/product.ts";
import { B16, type Decoder } from "../program/decoder.ts";

export type ScaledKind = "kind::mxf8f6f4" | "kind::mxf4" | "kind::mxf4nvf4";

/** The scales to a row, and their type, that each kind allows. */
const FORMS: Readonly<Record<ScaledKind, readonly string[]>> = {
  "kind::mxf8f6f4": ["1 ue8m0"],
  "kind::mxf4": ["2 ue8m0"],
  "kind::mxf4nvf4": ["2 ue8m0", "4 ue8m0", "4 ue4m3"],
};

/** Reads the four operands from `first` on. The result scales A and B, whose rows have `aLength` and `bLength` elements. */
export function takeBlockScales(
  decoder: Decoder,
  kind: ScaledKind,
  first: number,
  aLength: number,
  bLength: number,
): (warp: Warp) => void {
  decoder.need("block_scale");
  const perRow = decoder.choose(
    { "scale_vec::1X": 1, "scale_vec::2X": 2, "scale_vec::4X": 4 },
    { "kind::mxf8f6f4": 1, "kind::mxf4": 2, "kind::mxf4nvf4": undefined }[kind],
  );
  const type = decoder.need("ue8m0", "ue4m3");
  if (!FORMS[kind].includes(`${perRow} ${type}`))
    decoder.invalid(`this kind cannot have ${perRow} scales of .${type} to a row`);
  const decode = (byte: number): number => (type === "ue8m0" ? e8m0.decode(byte) : e4m3.decode(byte & 127));

  /** Of each four lanes, `lanes` neighbours give scales, each for its own eight rows. */
  const scaler = (
    operand: number,
    values: Float64Array,
    length: number,
    lanes: number,
  ): ((warp: Warp) => void) => {
    const data = decoder.source(operand);
    const [byteSlot, threadSlot] = decoder.sources(operand + 1, 2, B16);
    const run = length / perRow;
    return (warp) => {
      const [byte, thread] = [byteSlot, threadSlot].map((slot) => {
        const value = warp.ints[slot] & 0xffff;
        if (warp.ints.subarray(slot, slot + 32).some((word) => (word & 0xffff) !== value))
          warp.fail("unsupported", WHOLE_WARP, "a scale selector that differs between lanes is not modelled");
        return value;
      });
      if (byte > 3 || byte % perRow !== 0 || thread * lanes > 3)
        warp.fail("illegal", WHOLE_WARP, `{${byte}, ${thread}} selects no scales, with ${perRow} to a row`);
      for (let row = 0; row < 8 * lanes; row++) {
        const word = warp.ints[data + 4 * (row & 7) + thread * lanes + (row >> 3)];
        for (let index = 0; index < perRow; index++)
          scaleRange(values, row * length + index * run, run, decode((word >>> (8 * (byte + index))) & 255));
      }
    };
  };
  const scalers = [scaler(first, A, aLength, 2), scaler(first + 2, B, bLength, 1)];
  return (warp) => {
    for (const scale of scalers) scale(warp);
  };
}
