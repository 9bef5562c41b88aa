/** tcgen05.mma. The product is computed when it is issued; the checker holds its operands until a commit is seen. */

import { type Access, type AccessKind, KINDS } from "../checks/access.ts";
import { hex } from "../diagnostics.ts";
import type { Block } from "../machine/block.ts";
import { SWIZZLES } from "../machine/swizzle.ts";
import { TMEM_LANES } from "../machine/tensor-memory.ts";
import type { Warp } from "../machine/warp.ts";
import { inByteContainer } from "../matrix/elements.ts";
import {
  decodeInstructionDescriptor,
  MMA_KINDS,
  type MmaForm,
  type MmaOperand,
  type MmaShape,
} from "../matrix/instruction-descriptor.ts";
import { A, B, D, FULL_ADDER, multiply, scaleRange } from "../matrix/product.ts";
import {
  decodeDescriptor,
  K_BYTES,
  readSharedOperand,
  type SharedOperand,
} from "../matrix/shared-operand.ts";
import { multiplySparse } from "../matrix/sparse.ts";
import {
  bandsOf,
  enabledBands,
  readScales,
  readSparsity,
  readTmemA,
  readTmemAccumulator,
  shiftRows,
  type TmemUse,
  usesHalfLanes,
  writeTmemAccumulator,
} from "../matrix/tmem-operand.ts";
import { type AddressOperand, B64, type Decoder, type InstructionTable } from "../program/decoder.ts";
import { type PredicateRef, type Run, SLOT } from "../program/program.ts";
import { forEachLane } from "./bulk-transfer.ts";
import { groupBlocks, takeGroupSize } from "./tcgen05-control.ts";
import { tmemAddress } from "./tcgen05-move.ts";

interface Mma extends MmaForm {
  readonly d: AddressOperand;
  /** A tensor memory address, or the slot of a descriptor. */
  readonly a: AddressOperand | number;
  readonly b: number;
  readonly metadata: AddressOperand | null;
  readonly descriptor: number;
  readonly disabledLanes: Int32Array | null;
  readonly scales: { readonly a: AddressOperand; readonly b: AddressOperand } | null;
  readonly keeps: PredicateRef;
  /** What the old D is multiplied by. */
  readonly dFactor: number;
}

function takeScaledRun(decoder: Decoder, k: number): number {
  decoder.need("block_scale");
  const count = decoder.choose(
    { "scale_vec::1X": 1, "scale_vec::2X": 2, "scale_vec::4X": 4, block32: k / 32, block16: k / 16 },
    k / 32,
  );
  if ((k === 32) !== (count === 1)) decoder.invalid(`this kind cannot have ${count} scales to a row`);
  return k / count;
}

function decodeMma(decoder: Decoder): Mma {
  const shiftsA = decoder.flag("ashift");
  const groupSize = takeGroupSize(decoder);
  const kind = decoder.choose(MMA_KINDS);
  const weightStationary = decoder.flag("ws");
  const sparse = decoder.flag("sp");
  const descriptorAt = sparse ? 4 : 3;
  // Memory must stay unchanged whether or not an operand is cached.
  decoder.match(/^collector::/);
  const scaledRun = kind.blockScaled ? takeScaledRun(decoder, kind.k) : 0;
  const aInTmem = decoder.operand(1).kind === "address";
  if (shiftsA && (!aInTmem || weightStationary || kind.blockScaled))
    decoder.invalid(".ashift needs an A in tensor memory, and neither .ws nor block scales");
  const scales = kind.blockScaled
    ? { a: decoder.address(descriptorAt + 1), b: decoder.address(descriptorAt + 2) }
    : null;
  const disabledLanes =
    !scales && decoder.operand(descriptorAt + 1).kind === "list"
      ? decoder.sources(descriptorAt + 1, 4 * groupSize)
      : null;
  const keepsAt = descriptorAt + (scales ? 3 : disabledLanes ? 2 : 1);
  const hasLast = decoder.operandCount > keepsAt + 1;
  if (hasLast && weightStationary) decoder.unsupported("the zero-column descriptor");
  return {
    kind,
    groupSize,
    weightStationary,
    aInTmem,
    shiftsA,
    scaledRun,
    hasLongK: decoder.context.architecture === 103 && kind.k === 64 && !sparse,
    d: decoder.address(0),
    a: aInTmem ? decoder.address(1) : decoder.source(1, B64),
    b: decoder.source(2, B64),
    sparse,
    metadata: sparse ? decoder.address(3) : null,
    descriptor: decoder.source(descriptorAt),
    disabledLanes,
    scales,
    keeps: decoder.predicate(keepsAt),
    dFactor: hasLast ? 2 ** -decoder.immediate(keepsAt + 1, 0, 15) : 1,
  };
}

/** One execution by one thread. */
class Issue {
  private readonly warp: Warp;
  private readonly lane: number;
  private readonly mma: Mma;
  private readonly shape: MmaShape;
  private readonly blocks: readonly Block[];
  /** Each block's share of M. */
  private readonly rows: number;

  constructor(warp: Warp, lane: number, mma: Mma) {
    const word = warp.ints[mma.descriptor + lane];
    const shape = decodeInstructionDescriptor(word, mma);
    if (typeof shape === "string")
      warp.fail("illegal", lane, `the instruction descriptor ${hex(word)} is wrong: ${shape}`);
    this.warp = warp;
    this.lane = lane;
    this.mma = mma;
    this.shape = shape;
    this.blocks = groupBlocks(warp, lane, mma.groupSize);
    this.rows = shape.m / mma.groupSize;
    if (mma.sparse && this.rows < TMEM_LANES)
      warp.fail("unsupported", lane, "a sparse A of 64 rows to a block is not modelled");
  }

  private access(kind: AccessKind): Access | null {
    return this.warp.order?.timelineAccess(kind, this.warp.instruction, "tensor") ?? null;
  }

  private use(block: Block, address: AddressOperand, access: Access | null, expectedLane: number): TmemUse {
    const { warp, lane } = this;
    const [named, column] = tmemAddress(warp, lane, address);
    // CuTe leaves the number of a scale's byte in the top two bits of its address.
    const firstLane = named & 0x3fff;
    if (firstLane !== expectedLane)
      warp.fail(
        "illegal",
        lane,
        `a tensor memory operand starts at lane ${firstLane}, where this shape needs lane ${expectedLane}`,
      );
    return { warp, lane, block, access, column };
  }

  /** `length` is 2 for the B that meets a sparse A. */
  private sharedOperand(slot: number, { type, mnMajor }: MmaOperand, length: number = 1): SharedOperand {
    const { warp, lane } = this;
    const descriptor = decodeDescriptor(
      warp,
      lane,
      warp.ints[slot + lane],
      warp.ints[slot + SLOT + lane],
      "tcgen05",
    );
    if (mnMajor && (descriptor.swizzle === SWIZZLES["128B_ATOM_32B"]) !== (type.bits === 32)) {
      warp.fail(
        "illegal",
        lane,
        "an MN-major operand takes the swizzle with 32-byte atoms if it is tf32, and only then",
      );
    }
    const { k } = this.shape;
    return { descriptor, type, mnMajor, k: k * length, kBytes: (K_BYTES * k * length) / this.mma.kind.k };
  }

  private scalesIn(
    block: Block,
    address: AddressOperand,
    { scaleId }: MmaOperand,
    count: number,
    firstLane: number,
    lanes: number,
  ): number[] {
    const layout = {
      count,
      firstLane,
      lanes,
      id: scaleId,
      perRow: this.shape.scalesPerRow,
      arePowers: this.shape.scalesArePowers,
    };
    return readScales(this.use(block, address, this.access(KINDS.mmaScales), 0), layout);
  }

  private applyScales(values: Float64Array, scales: readonly number[], length: number = 1): void {
    const run = this.mma.scaledRun * length;
    for (const [index, scale] of scales.entries()) scaleRange(values, index * run, run, scale);
  }

  /** Each block of a pair supplies half of B's columns, and holds the scales of all. */
  private readB(): void {
    const { warp, lane, mma, shape, blocks } = this;
    const length = mma.sparse ? 2 : 1;
    const operand = this.sharedOperand(mma.b, shape.b, length);
    const share = shape.n / blocks.length;
    const access = this.access(KINDS.tensorSharedRead);
    for (const [index, block] of blocks.entries())
      readSharedOperand({ warp, lane, block, access }, operand, 0, share, B, index * share);
    if (!mma.scales) return;
    const address = mma.scales.b;
    const firstLanes = this.rows === TMEM_LANES ? [0] : [0, 64];
    const [scales, peers] = blocks.map((block) =>
      firstLanes.flatMap((first) =>
        this.scalesIn(block, address, shape.b, shape.n / firstLanes.length, first, this.rows),
      ),
    );
    if (peers?.some((scale, index) => !Object.is(scale, scales[index])))
      warp.fail("illegal", lane, "the two blocks of the pair hold different scales for B");
    this.applyScales(B, scales, length);
  }

  run(): void {
    const { warp, lane, mma, shape, rows } = this;
    const { n, k, a, b, accumulator, saturates } = shape;
    const roomBits = (8 * K_BYTES) / mma.kind.k;
    const [dLane, dColumn] = tmemAddress(warp, lane, mma.d);
    const firstLane = usesHalfLanes(mma, rows) && dLane === 16 ? 16 : 0;
    const allBands = bandsOf(mma, rows, n, firstLane);
    const keeps = (warp.predicate(mma.keeps) >>> lane) & 1;
    const write = this.access(keeps ? KINDS.mmaAccumulate : KINDS.mmaOverwrite);
    if (write) write.accumulator = `${dLane}:${dColumn} ${shape.m}x${n}x${k} ${accumulator}`;
    warp.order?.focus(lane);
    this.readB();
    for (const [index, block] of this.blocks.entries()) {
      if (typeof mma.a === "number") {
        readSharedOperand(
          { warp, lane, block, access: this.access(KINDS.tensorSharedRead) },
          this.sharedOperand(mma.a, a),
          0,
          rows,
          A,
          0,
        );
      } else if ((mma.weightStationary && rows < TMEM_LANES) || k !== mma.kind.k) {
        warp.fail("unsupported", lane, "this shape of an A in tensor memory is not modelled");
      } else {
        const type = a.type.bits < roomBits ? inByteContainer(a.type.name, "tmem") : a.type;
        readTmemA(this.use(block, mma.a, this.access(KINDS.mmaOperand), firstLane), allBands, type, k);
      }
      if (mma.scales) this.applyScales(A, this.scalesIn(block, mma.scales.a, a, rows, 0, TMEM_LANES));
      if (shape.negates) scaleRange(A, 0, rows * k, -1);
      const disabled = Array.from(
        mma.disabledLanes?.subarray(4 * index, 4 * index + 4) ?? [],
        (slot) => warp.ints[slot + lane],
      );
      const bands = enabledBands(allBands, disabled);
      const d = this.use(block, mma.d, write, firstLane);
      if (keeps) readTmemAccumulator(d, bands, rows, accumulator);
      else D.fill(0, 0, rows * n);
      if (mma.dFactor !== 1) scaleRange(D, 0, rows * n, mma.dFactor);
      const product = {
        m: rows,
        n,
        k,
        a: a.type,
        b: b.type,
        accumulator,
        saturates,
        adder: mma.scales ? null : FULL_ADDER,
      };
      if (mma.metadata) {
        const metadata = this.use(block, mma.metadata, this.access(KINDS.mmaScales), 0);
        multiplySparse(warp, product, readSparsity(metadata, roomBits, shape.sparsitySelector));
      } else multiply(warp, product);
      writeTmemAccumulator(d, bands, rows, accumulator);
    }
    if (warp.order) warp.order.lastMmaTime = warp.order.now++;
    if (!mma.shiftsA || typeof mma.a === "number") return;
    for (const block of this.blocks) shiftRows(this.use(block, mma.a, this.access(KINDS.tensorShift), 0));
    if (warp.order) warp.order.now++;
  }
}

export const TCGEN05_MMA_INSTRUCTIONS: InstructionTable = {
  "tcgen05.mma"(decoder): Run {
    const mma = decodeMma(decoder);
    return forEachLane((warp, lane) => new Issue(warp, lane, mma).run());
  },
};
