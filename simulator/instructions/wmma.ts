/** wmma. The ISA hides which lane holds which element, so the fragments are laid out as those of mma.sync are. */
import { KINDS, WarpAgent, WHOLE_WARP } from "../checks/access.ts";
import { type Address, addressIn, resolve, takeSpace } from "../machine/addressing.ts";
import type { Warp } from "../machine/warp.ts";
import { elementType } from "../matrix/elements.ts";
import type { HeldFragment, MatrixShape, Role } from "../matrix/tiled-fragment.ts";
import type { Decoder, InstructionTable } from "../program/decoder.ts";
import { type Run, SLOT } from "../program/program.ts";
import { MEMORY_STEPS } from "./load-store.ts";
import { adderFor, takeAccumulatorType, takeAligned, takeMatrixShape, takeOperandTypes } from "./mma-sync.ts";
import { bitMma, bitsOf, doubleMma, productMma, takeFragment } from "./mma-tiled.ts";

const K16_TYPES = { operands: ["f16", "bf16", "s8", "u8"], accumulators: ["f16", "f32", "s32"] };

const TYPES_BY_SHAPE: Readonly<Record<string, typeof K16_TYPES>> = {
  "16,16,16": K16_TYPES,
  "8,32,16": K16_TYPES,
  "32,8,16": K16_TYPES,
  "16,16,8": { operands: ["tf32"], accumulators: ["f32"] },
  "8,8,4": { operands: ["f64"], accumulators: ["f64"] },
  "8,8,32": { operands: ["s4", "u4"], accumulators: ["s32"] },
  "8,8,128": { operands: ["b1"], accumulators: ["s32"] },
};

function takeShape(decoder: Decoder): [MatrixShape, typeof K16_TYPES] {
  takeAligned(decoder);
  const shape = takeMatrixShape(decoder);
  return [shape, TYPES_BY_SHAPE[shape.join()] ?? decoder.invalid("wmma has no such shape")];
}

/** A matrix in memory, as lines that are rows or columns. */
interface StoredMatrix {
  readonly address: Address;
  /** The slot of the distance between lines, in elements. */
  readonly stride: number;
  readonly lines: number;
  readonly lineLength: number;
  readonly bits: number;
  readonly alignment: number;
}

/**
 * The ISA wants lines aligned to the size of a lane's fragment, up to 32 bytes. CUDA C++ asks only for 16, and
 * kernels that pad their rows count on that.
 */
const MAX_LINE_ALIGNMENT = 16;

/** The lines of one matrix without their gaps. The largest has 256 elements of 32 bits. */
const staged = new Int32Array(256);
const stagedBytes = new Uint8Array(staged.buffer);

function strideInBytes(
  warp: Warp,
  mask: number,
  { address, stride, lineLength, bits, alignment }: StoredMatrix,
): number {
  warp.uniform(address.base, mask, "the address");
  if (address.wide) warp.uniform(address.base + SLOT, mask, "the address");
  const elements = warp.uniform(stride, mask, "the stride");
  if (elements < lineLength)
    warp.fail(
      "illegal",
      WHOLE_WARP,
      `the stride ${elements} is less than the leading dimension ${lineLength}`,
    );
  if ((elements * bits) % (8 * alignment) !== 0)
    warp.fail(
      "misaligned",
      WHOLE_WARP,
      `a stride of ${elements} elements is not a multiple of ${alignment} bytes`,
    );
  return (elements * bits) / 8;
}

/** Copies between memory and `staged`. */
function moveLines(warp: Warp, mask: number, matrix: StoredMatrix, isLoad: boolean): void {
  const { address, lines, alignment } = matrix;
  const { order, instruction } = warp;
  const stride = strideInBytes(warp, mask, matrix);
  const size = (matrix.lineLength * matrix.bits) / 8;
  const access = isLoad
    ? order?.warpAccess(KINDS.load, instruction, WarpAgent.converged)
    : order?.laneAccess(KINDS.store, instruction);
  for (let line = 0; line < lines; line++) {
    const offset = resolve(
      warp,
      line,
      { ...address, offset: address.offset + line * stride },
      size,
      alignment,
    );
    const { region } = warp;
    if (region === warp.local || region === warp.grid.parameters)
      warp.fail("out-of-range", WHOLE_WARP, "the address is in neither global nor shared memory");
    const memory = region.bytes.subarray(offset, offset + size);
    const copy = stagedBytes.subarray(line * size, (line + 1) * size);
    const unchanged = !isLoad && memory.every((byte, index) => byte === copy[index]);
    if (isLoad) copy.set(memory);
    else memory.set(copy);
    if (!isLoad && !unchanged) warp.grid.progress++;
    if (order && access) region.shadow?.touch(order.focus(line), access, offset, size, unchanged);
    if (!isLoad) region.shadow?.dropReleases(offset, size);
  }
  if (!isLoad) order?.converge();
  warp.charge(MEMORY_STEPS * lines);
}

/** A run of at most 32 bits that is both in a register and in `staged`. */
type PieceVisitor = (register: number, registerBit: number, stagedBit: number) => void;

function forEachPiece(
  fragment: HeldFragment,
  bits: number,
  linesAreRows: boolean,
  visit: PieceVisitor,
): void {
  const { slots, cells, perRegister, rows, columns } = fragment;
  for (let index = 0; index < 32 * slots.length * perRegister; index++) {
    const [row, column] = cells[index % cells.length];
    const word = Math.floor(index / perRegister);
    const register = slots[word >> 5] + (word & 31);
    const stagedBit = bits * (linesAreRows ? row * columns + column : column * rows + row);
    visit(register, bits * (index % perRegister), stagedBit);
    if (bits === 64) visit(register + SLOT, 0, stagedBit + 32);
  }
}

function loadOrStore(decoder: Decoder, role: Role, isLoad: boolean): Run {
  const [shape, types] = takeShape(decoder);
  const linesAreRows = decoder.choose({ row: true, col: false }) !== (role === "b");
  const typeName = decoder.need(...(role === "accumulator" ? types.accumulators : types.operands));
  const bits = bitsOf(typeName);
  if (bits < 8 && !linesAreRows) decoder.invalid("elements of less than a byte must run along K");
  const address = addressIn(takeSpace(decoder), decoder.address(isLoad ? 1 : 0));
  const fragment = takeFragment(
    decoder,
    isLoad ? 0 : 1,
    isLoad ? "results" : "sources",
    role,
    shape,
    typeName,
  );
  const [lines, lineLength] = linesAreRows
    ? [fragment.rows, fragment.columns]
    : [fragment.columns, fragment.rows];
  const matrix: StoredMatrix = {
    address,
    stride: decoder.operandCount > 2 ? decoder.source(2) : decoder.constant(lineLength),
    lines,
    lineLength,
    bits,
    alignment: Math.min((fragment.slots.length * Math.max(bits, 32)) / 8, MAX_LINE_ALIGNMENT),
  };
  const piece = -1 >>> (32 - Math.min(bits, 32));
  const merge = (to: number, toBit: number, from: number, fromBit: number): number =>
    (to & ~(piece << toBit)) | (((from >>> fromBit) & piece) << toBit);
  return (warp, mask) => {
    warp.requireWholeWarp(mask);
    const { ints } = warp;
    if (isLoad) moveLines(warp, mask, matrix, true);
    forEachPiece(fragment, bits, linesAreRows, (register, registerBit, stagedBit) => {
      const word = stagedBit >> 5;
      if (isLoad) ints[register] = merge(ints[register], registerBit, staged[word], stagedBit & 31);
      else staged[word] = merge(staged[word], stagedBit & 31, ints[register], registerBit);
    });
    if (!isLoad) moveLines(warp, mask, matrix, false);
  };
}

function mma(decoder: Decoder): Run {
  const [shape, { operands }] = takeShape(decoder);
  // Loads give the same fragment from either layout.
  for (const _ of "ab") decoder.need("row", "col");
  if (operands.includes("f64")) return doubleMma(decoder, shape);
  if (operands.includes("b1")) return bitMma(decoder, shape);
  const accumulator = takeAccumulatorType(decoder);
  const namesOperands = /\.(bf16|tf32|[su][48])\./.test(decoder.syntax.opcode);
  const [a, b] = namesOperands
    ? takeOperandTypes(decoder, accumulator)
    : [elementType("f16"), elementType("f16")];
  if (!operands.includes(a.name)) decoder.invalid(`this shape does not take .${a.name}`);
  const addend = takeAccumulatorType(decoder);
  const [m, n, k] = shape;
  const saturates = accumulator === "s32" && decoder.flag("satfinite");
  const adder = adderFor(decoder.context.architecture, a, k);
  // A wmma on tf32 runs as MMAs with a K of 4.
  const product = {
    m,
    n,
    k,
    a,
    b,
    accumulator,
    saturates,
    adder: adder && a.bits === 32 ? { ...adder, passes: 2 } : adder,
  };
  return productMma(decoder, product, addend);
}

export const WMMA_INSTRUCTIONS: InstructionTable = {
  "wmma.load.a": (decoder) => loadOrStore(decoder, "a", true),
  "wmma.load.b": (decoder) => loadOrStore(decoder, "b", true),
  "wmma.load.c": (decoder) => loadOrStore(decoder, "accumulator", true),
  "wmma.store.d": (decoder) => loadOrStore(decoder, "accumulator", false),
  "wmma.mma": mma,
};
