import { KINDS } from "../checks/access.ts";
import type { Region } from "../machine/region.ts";
import { TMEM_LANES } from "../machine/tensor-memory.ts";
import { packedElement, shiftInByte } from "../matrix/elements.ts";
import {
  CHUNK,
  decodeDescriptor,
  kMajorAddress,
  readChunk,
  requireKMajor,
} from "../matrix/shared-operand.ts";
import { shiftRows } from "../matrix/tmem-operand.ts";
import type { InstructionTable } from "../program/decoder.ts";
import { B64, type Decoder } from "../program/decoder.ts";
import type { Run } from "../program/program.ts";
import { SLOT } from "../program/program.ts";
import { forEachLane } from "./bulk-transfer.ts";
import { groupBlocks, takeGroupSize } from "./tcgen05-control.ts";
import { tmemAddress } from "./tcgen05-move.ts";

/** tcgen05.cp and tcgen05.shift, which one thread issues and a commit completes. */
interface CopyShape {
  readonly rows: number;
  readonly bytes: number;
  readonly lanesOf: (row: number) => readonly number[];
}

function takeCopyShape(decoder: Decoder): CopyShape {
  const name = decoder.need("128x256b", "128x128b", "64x128b", "32x128b", "4x256b");
  const [rows, bits] = name.split("x").map((part) => Number.parseInt(part, 10));
  let lanesOf = (row: number): readonly number[] => [rows === 4 ? 32 * row : row];
  if (rows === 32) lanesOf = decoder.choose({ warpx4: (row: number) => [row, row + 32, row + 64, row + 96] });
  if (rows === 64) {
    lanesOf = decoder.choose({
      "warpx2::02_13": (row: number) => [row, row + 64],
      "warpx2::01_23": (row: number) => [row + (row & 32), row + (row & 32) + 32],
    });
  }
  return { rows, bytes: bits / 8, lanesOf };
}

/** One word of the 16 elements at `offset`, once each has a byte. */
function widenedWord({ words, bytes }: Region, offset: number, word: number, bits: number): number {
  if (bits === 8) return words[(offset >> 2) + word];
  let widened = 0;
  for (let byte = 0; byte < 4; byte++)
    widened |= packedElement(bytes, offset, 4 * word + byte, bits) << (8 * byte + shiftInByte(bits, "tmem"));
  return widened;
}

function copy(decoder: Decoder): Run {
  const size = takeGroupSize(decoder);
  const { rows, bytes, lanesOf } = takeCopyShape(decoder);
  const bits = decoder.flag("b8x16") ? decoder.choose({ b4x16_p64: 4, b6x16_p32: 6 }) : 8;
  const address = decoder.address(0);
  const source = decoder.source(1, B64);
  return forEachLane((warp, lane) => {
    const { order, instruction, ints } = warp;
    const descriptor = decodeDescriptor(
      warp,
      lane,
      ints[source + lane],
      ints[source + SLOT + lane],
      "tcgen05",
    );
    requireKMajor(warp, lane, descriptor, bytes);
    const [firstLane, column] = tmemAddress(warp, lane, address);
    if (firstLane + Math.max(...lanesOf(rows - 1)) >= TMEM_LANES)
      warp.fail(
        "out-of-range",
        lane,
        `the copy does not fit below lane 128 when it starts at lane ${firstLane}`,
      );
    const read = order?.focus(lane).timelineAccess(KINDS.tensorSharedRead, instruction, "tensor") ?? null;
    const write = order?.timelineAccess(KINDS.tensorCopy, instruction, "tensor");
    for (const block of groupBlocks(warp, lane, size)) {
      const { tmem, shared } = block;
      tmem.requireColumns(warp, lane, column, bytes / 4);
      for (let row = 0; row < rows; row++) {
        for (let byte = 0; byte < bytes; byte += CHUNK) {
          const from = kMajorAddress(descriptor, row, byte);
          readChunk({ warp, lane, block, access: read }, from, 2 * bits);
          for (const target of lanesOf(row)) {
            for (let word = 0; word < 4; word++)
              tmem.cells[(column + byte / 4 + word) * TMEM_LANES + firstLane + target] = widenedWord(
                shared,
                from,
                word,
                bits,
              );
          }
        }
        if (order && write && rows === 4)
          tmem.touch(order, write, firstLane + lanesOf(row)[0], 1, column, bytes / 4);
      }
      if (order && write && rows > 4) tmem.touch(order, write, 0, TMEM_LANES, column, bytes / 4);
    }
    if (order) order.now++;
    warp.charge(rows);
  });
}

function shift(decoder: Decoder): Run {
  const size = takeGroupSize(decoder);
  decoder.need("down");
  const address = decoder.address(0);
  return forEachLane((warp, lane) => {
    const { order, instruction } = warp;
    const [firstLane, column] = tmemAddress(warp, lane, address);
    if (firstLane % 32 !== 0)
      warp.fail("illegal", lane, `the address has lane ${firstLane}, which is no multiple of 32`);
    if (firstLane !== 0)
      warp.fail("unsupported", lane, `a shift that starts at lane ${firstLane} is not modelled`);
    const access = order?.focus(lane).timelineAccess(KINDS.tensorShift, instruction, "tensor") ?? null;
    for (const block of groupBlocks(warp, lane, size)) shiftRows({ warp, lane, block, access, column });
    if (order) order.now++;
    warp.charge(TMEM_LANES);
  });
}

export const TCGEN05_COPY_INSTRUCTIONS: InstructionTable = { "tcgen05.cp": copy, "tcgen05.shift": shift };
