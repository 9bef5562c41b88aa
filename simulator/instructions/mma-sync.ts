/** mma.sync, dense and sparse. */

import { type ElementType, elementType, inByteContainer } from "../matrix/elements.ts";
import { readAccumulator, readFragmentA, readFragmentB, writeAccumulator } from "../matrix/fragments.ts";
import {
  type AccumulatorName,
  type Adder,
  FULL_ADDER,
  multiply,
  NARROW_ADDER_BITS,
  type Product,
} from "../matrix/product.ts";
import { ALL_CODES, multiplySparse, RISING_CODES, sparsityInRegisters } from "../matrix/sparse.ts";
import type { MatrixShape } from "../matrix/tiled-fragment.ts";
import type { Decoder, InstructionTable } from "../program/decoder.ts";
import { ALIGNED, type Run } from "../program/program.ts";
import { type ScaledKind, takeBlockScales } from "./mma-scales.ts";
import { bitMma, doubleMma } from "./mma-tiled.ts";

export function takeAligned(decoder: Decoder): void {
  decoder.need("sync");
  decoder.need("aligned");
  decoder.members = ALIGNED;
}

export function takeMatrixShape(decoder: Decoder): [m: number, n: number, k: number] {
  const [, m, n, k] = decoder.match(/^m(\d+)n(\d+)k(\d+)$/) ?? decoder.invalid("the shape is missing");
  return [Number(m), Number(n), Number(k)];
}

export function takeAccumulatorType(decoder: Decoder): AccumulatorName {
  return decoder.need("f32", "f16", "s32");
}

/** The types of A and B, which must suit each other and the accumulator. */
export function takeOperandTypes(decoder: Decoder, accumulator: AccumulatorName): [ElementType, ElementType] {
  const [a, b] = [0, 1].map(() =>
    elementType(decoder.need("f16", "bf16", "tf32", "e4m3", "e5m2", "s8", "u8", "s4", "u4")),
  );
  const mixes = a.bits > 8 ? a !== b : a.bits !== b.bits;
  if (mixes || [a, b].some(({ format }) => (format === null) !== (accumulator === "s32")))
    decoder.invalid("the types do not go together");
  return [a, b];
}

export function adderFor(architecture: number, { bits }: ElementType, k: number): Adder | null {
  if (architecture >= 90) return bits === 8 && architecture < 120 ? null : FULL_ADDER;
  return { bits: bits === 8 ? NARROW_ADDER_BITS : 24, passes: k * bits === 256 ? 2 : 1 };
}

/** The 4-bit kinds pack their elements; the others give each a byte. */
function takeNarrowType(decoder: Decoder, kind: ScaledKind | "kind::f8f6f4"): ElementType {
  return kind.startsWith("kind::mxf4")
    ? elementType(decoder.need("e2m1"))
    : inByteContainer(decoder.need("e4m3", "e5m2", "e3m2", "e2m3", "e2m1"), "registers");
}

const DOUBLE_SHAPES = ["8,8,4", "16,8,4", "16,8,8", "16,8,16"];
const BIT_SHAPES = ["8,8,128", "16,8,128", "16,8,256"];

function narrowMma(decoder: Decoder, [m, n, wholeK]: MatrixShape): Run {
  const sparse = decoder.take("sp", "sp::ordered_metadata");
  const kind = decoder.take("kind::f8f6f4", "kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4");
  const accumulator = takeAccumulatorType(decoder);
  const [a, b] = kind
    ? [0, 1].map(() => takeNarrowType(decoder, kind))
    : takeOperandTypes(decoder, accumulator);
  const addend = takeAccumulatorType(decoder);
  /** The elements of a row of A that its registers hold. */
  const k = sparse ? wholeK / 2 : wholeK;
  const rowBits = k * a.bits;
  const isShort = rowBits === 128 && !kind && (m === 16 || (m === 8 && a.format === null && !sparse));
  if (n !== 8 || !(isShort || (m === 16 && rowBits === 256)))
    decoder.unsupported(`the shape m${m}n${n}k${wholeK} for .${a.name}`);
  const sparsity =
    sparse && sparsityInRegisters(decoder, 4, a.bits, rowBits, sparse === "sp" ? ALL_CODES : RISING_CODES);
  const scale =
    kind && kind !== "kind::f8f6f4" ? takeBlockScales(decoder, kind, sparse ? 6 : 4, k, wholeK) : null;
  const product: Product = {
    m,
    n,
    k,
    a,
    b,
    accumulator,
    saturates: decoder.flag("satfinite"),
    adder: scale ? null : adderFor(decoder.context.architecture, a, k),
  };
  const registersOf = (type: AccumulatorName): number => m / (type === "f16" ? 8 : 4);
  const aSlots = decoder.sources(1, (m * rowBits) / 1024);
  const bSlots = decoder.sources(2, (wholeK * b.bits) / 128);
  const cSlots = decoder.sources(3, registersOf(addend));
  const dSlots = decoder.results(0, registersOf(accumulator));
  return (warp, mask) => {
    warp.requireWholeWarp(mask);
    readFragmentA(warp, aSlots, a, k);
    readFragmentB(warp, bSlots, b, wholeK);
    readAccumulator(warp, cSlots, addend, m);
    scale?.(warp);
    if (sparsity) multiplySparse(warp, product, sparsity(warp));
    else multiply(warp, product);
    writeAccumulator(warp, dSlots, accumulator, m);
  };
}

export const MMA_SYNC_INSTRUCTIONS: InstructionTable = {
  mma(decoder) {
    const { opcode } = decoder.syntax;
    takeAligned(decoder);
    const shape = takeMatrixShape(decoder);
    if (!opcode.includes(".row.col")) decoder.unsupported("a layout other than .row.col");
    decoder.need("row");
    decoder.need("col");
    if (opcode.includes(".f64") && DOUBLE_SHAPES.includes(shape.join())) return doubleMma(decoder, shape);
    if (opcode.includes(".b1.") && BIT_SHAPES.includes(shape.join())) return bitMma(decoder, shape);
    return narrowMma(decoder, shape);
  },
};
