/** The functions that the CUDA driver supplies. Their operands are the addresses of the result and the parameters. */
import { LIMITS } from "../limits.ts";
import { addressIn, resolve, resolveGeneric } from "../machine/addressing.ts";
import type { Warp } from "../machine/warp.ts";
import type { Decoder, InstructionTable } from "../program/decoder.ts";
import { alignUp } from "../program/storage.ts";
import { forEachLane } from "./bulk-transfer.ts";
import { bigintOf, doubleOf } from "./lanewise.ts";
import { formatPrintf } from "./printf.ts";

const PRINT_STEPS = 200;

/** The bytes of a C string, one character each. */
function readString(warp: Warp, lane: number, address: number): string {
  const start = resolveGeneric(warp, lane, address, 1, 1);
  const bytes = warp.region.bytes.subarray(start, warp.region.size);
  const length = bytes.indexOf(0);
  if (length < 0) warp.fail("out-of-range", lane, "a string has no terminating zero");
  return Buffer.from(bytes.subarray(0, length)).toString("latin1");
}

function asUtf8(bytes: string): string {
  return Buffer.from(bytes, "latin1").toString();
}

function wordsAt({ region }: Warp, offset: number, bytes: number): [number, number] {
  return [region.words[offset >>> 2], bytes === 8 ? region.words[(offset >>> 2) + 1] : 0];
}

function parameter(decoder: Decoder, index: number, bytes: 4 | 8): (warp: Warp, lane: number) => number {
  const address = addressIn("local", decoder.address(index));
  return (warp, lane) => Number(bigintOf(...wordsAt(warp, resolve(warp, lane, address, bytes, 4), bytes)));
}

export const EXTERNAL_FUNCTIONS: InstructionTable = {
  vprintf(decoder) {
    const result = addressIn("local", decoder.address(0));
    const [format, buffer] = [1, 2].map((index) => parameter(decoder, index, 8));
    return forEachLane((warp, lane) => {
      let cursor = buffer(warp, lane);
      let count = 0;
      const next = (bytes: number): [number, number] => {
        cursor = alignUp(cursor, bytes) + bytes;
        count++;
        return wordsAt(warp, resolveGeneric(warp, lane, cursor - bytes, bytes, bytes), bytes);
      };
      const text = formatPrintf(readString(warp, lane, format(warp, lane)), {
        integer: (bytes) => BigInt.asUintN(8 * bytes, bigintOf(...next(bytes))),
        double: () => doubleOf(...next(8)),
        string: (address) => (address === 0 ? "(null)" : readString(warp, lane, address)),
      });
      warp.grid.output += asUtf8(text);
      if (warp.grid.output.length > LIMITS.output)
        warp.fail("limit", lane, `the kernel prints more than the limit of ${LIMITS.output} characters`);
      warp.local.words[resolve(warp, lane, result, 4, 4) >>> 2] = count;
      warp.charge(PRINT_STEPS);
    });
  },
  __assertfail(decoder) {
    const [message, file, line] = [
      parameter(decoder, 0, 8),
      parameter(decoder, 1, 8),
      parameter(decoder, 2, 4),
    ];
    decoder.operand(4);
    return forEachLane((warp, lane) => {
      const [text, where] = [message, file].map((read) => asUtf8(readString(warp, lane, read(warp, lane))));
      warp.fail("trap", lane, `assertion failed at ${where}:${line(warp, lane)}: ${text}`);
    });
  },
};
