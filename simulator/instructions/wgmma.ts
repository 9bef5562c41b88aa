/** Warpgroup MMAs. Each warp computes its 16 rows when it issues; the checker holds the operands until the wait. */

import { WHOLE_WARP } from "../checks/access.ts";
import type { WgmmaTracker } from "../checks/wgmma-tracker.ts";
import type { Warp } from "../machine/warp.ts";
import { readAccumulator, readFragmentA, writeAccumulator } from "../matrix/fragments.ts";
import {
  A,
  B,
  D,
  FULL_ADDER,
  multiply,
  NARROW_ADDER_BITS,
  type Product,
  scaleRange,
} from "../matrix/product.ts";
import { decodeDescriptor, K_BYTES, readSharedOperand, showDescriptor } from "../matrix/shared-operand.ts";
import { ALL_CODES, multiplySparse, sparsityInRegisters } from "../matrix/sparse.ts";
import { B64, type Decoder, type InstructionTable } from "../program/decoder.ts";
import { type Run, SLOT } from "../program/program.ts";
import { MAX_PENDING_GROUPS } from "./cp-async.ts";
import { takeAccumulatorType, takeAligned, takeMatrixShape, takeOperandTypes } from "./mma-sync.ts";

const ROWS_PER_WARP = 16;
const NO_SLOTS = new Int32Array(0);

function requireHopper(decoder: Decoder): void {
  if (decoder.context.architecture !== 90) decoder.invalid("wgmma exists only on sm_90a");
  takeAligned(decoder);
}

function descriptorWords(warp: Warp, slot: number, mask: number): [number, number] {
  return [warp.uniform(slot, mask, "a descriptor"), warp.uniform(slot + SLOT, mask, "a descriptor")];
}

function mmaAsync(decoder: Decoder): Run {
  const sparse = decoder.flag("sp");
  requireHopper(decoder);
  const [m, n, wholeK] = takeMatrixShape(decoder);
  /** The elements that are stored of a row of A. */
  const k = sparse ? wholeK / 2 : wholeK;
  const accumulator = takeAccumulatorType(decoder);
  const [a, b] = takeOperandTypes(decoder, accumulator);
  if (m !== 64 || n % 8 !== 0 || n < 8 || n > 256 || k * a.bits !== 8 * K_BYTES || a.bits < 8)
    decoder.invalid(`there is no shape m${m}n${n}k${wholeK} for .${a.name}`);
  const adder = a.bits === 8 ? { bits: NARROW_ADDER_BITS, passes: 1 } : FULL_ADDER;
  const product: Product = {
    m: ROWS_PER_WARP,
    n,
    k,
    a,
    b,
    accumulator,
    saturates: decoder.flag("satfinite"),
    adder,
  };
  const dSlots = decoder.results(0, n / (accumulator === "f16" ? 4 : 2));
  const fromRegisters = decoder.operand(1).kind === "list";
  const aSlots = fromRegisters ? decoder.sources(1, 4) : NO_SLOTS;
  const bDescriptor = decoder.source(2, B64);
  const aDescriptor = fromRegisters ? bDescriptor : decoder.source(1, B64);
  const sparsity = sparse && sparsityInRegisters(decoder, 3, a.bits, 8 * K_BYTES, ALL_CODES);
  const keepsAt = sparse ? 5 : 3;
  const keeps = decoder.predicate(keepsAt);
  const sign = a.format ? decoder.immediate(keepsAt + 1, -1, 1) * decoder.immediate(keepsAt + 2, -1, 1) : 1;
  if (sign === 0) decoder.invalid("the scales of A and B must be 1 or -1");
  const aMnMajor = a.bits === 16 && !fromRegisters && decoder.immediate(keepsAt + 3, 0, 1) === 1;
  const bMnMajor = a.bits === 16 && decoder.immediate(keepsAt + (fromRegisters ? 3 : 4), 0, 1) === 1;
  for (const slot of [...dSlots, ...aSlots]) decoder.context.storage.wgmmaSlots.add(slot);
  const shape = `n${n}.${accumulator}`;

  return (warp, mask) => {
    warp.requireWholeWarp(mask);
    const { block, order } = warp;
    const aWords = descriptorWords(warp, aDescriptor, mask);
    const bWords = descriptorWords(warp, bDescriptor, mask);
    const keep = warp.predicate(keeps);
    if (keep !== 0 && keep !== mask)
      warp.fail("divergence", WHOLE_WARP, "the lanes disagree on whether to keep the accumulator");
    block.warpgroups?.agree(
      warp,
      `with the descriptors ${showDescriptor(...aWords)} and ${showDescriptor(...bWords)} and scale-d ${keep & 1}`,
    );
    const access = warp.wgmma?.issue(warp.instruction, shape, dSlots, aSlots) ?? null;
    order?.focusWarp();
    const reader = { warp, lane: WHOLE_WARP, block, access };
    if (fromRegisters) readFragmentA(warp, aSlots, a, k);
    else {
      const descriptor = decodeDescriptor(warp, WHOLE_WARP, ...aWords, "wgmma");
      readSharedOperand(
        reader,
        { descriptor, type: a, mnMajor: aMnMajor, k },
        ROWS_PER_WARP * (warp.index % 4),
        ROWS_PER_WARP,
        A,
        0,
      );
    }
    if (sign < 0) scaleRange(A, 0, ROWS_PER_WARP * k, sign);
    readSharedOperand(
      reader,
      {
        descriptor: decodeDescriptor(warp, WHOLE_WARP, ...bWords, "wgmma"),
        type: b,
        mnMajor: bMnMajor,
        k: wholeK,
        kBytes: (wholeK * b.bits) / 8,
      },
      0,
      n,
      B,
      0,
    );
    if (keep) readAccumulator(warp, dSlots, accumulator, ROWS_PER_WARP);
    else D.fill(0, 0, ROWS_PER_WARP * n);
    if (sparsity) multiplySparse(warp, product, sparsity(warp));
    else multiply(warp, product);
    writeAccumulator(warp, dSlots, accumulator, ROWS_PER_WARP);
  };
}

function ordering(decoder: Decoder, operands: string, apply: (tracker: WgmmaTracker) => void): Run {
  requireHopper(decoder);
  return (warp, mask) => {
    warp.requireWholeWarp(mask);
    warp.block.warpgroups?.agree(warp, operands);
    if (warp.wgmma) apply(warp.wgmma);
  };
}

export const WGMMA_INSTRUCTIONS: InstructionTable = {
  "wgmma.mma_async": mmaAsync,
  "wgmma.fence": (decoder) => ordering(decoder, "", (tracker) => tracker.fence()),
  "wgmma.commit_group": (decoder) => ordering(decoder, "", (tracker) => tracker.commit()),
  "wgmma.wait_group"(decoder) {
    const pending = decoder.immediate(0, 0, MAX_PENDING_GROUPS);
    return ordering(decoder, `with ${pending} pending`, (tracker) => tracker.wait(pending));
  },
};
