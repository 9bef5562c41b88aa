/** MMAs on the fragments of tiled-fragment.ts: all of wmma.mma, and mma.sync on doubles and single bits. */

import type { Warp } from "../machine/warp.ts";
import { type ElementType, elementType } from "../matrix/elements.ts";
import {
  A,
  type AccumulatorName,
  B,
  multiply,
  multiplyBits,
  multiplyDoubles,
  type Product,
} from "../matrix/product.ts";
import {
  fragmentOf,
  type HeldFragment,
  type MatrixShape,
  type Role,
  readOperand,
  readSums,
  writeSums,
} from "../matrix/tiled-fragment.ts";
import { B32, B64, type Decoder } from "../program/decoder.ts";
import type { Run } from "../program/program.ts";
import { takeRounding } from "./float-modes.ts";

export function bitsOf(typeName: string): number {
  return Number(/\d+/.exec(typeName)?.[0]);
}

/** An f16 operand of wmma always has eight registers, in which a smaller fragment repeats. */
const F16_OPERAND_REGISTERS = 8;

export function takeFragment(
  decoder: Decoder,
  index: number,
  use: "sources" | "results",
  role: Role,
  shape: MatrixShape,
  typeName: string,
): HeldFragment {
  const bits = bitsOf(typeName);
  const fragment = fragmentOf(role, shape, bits);
  const count = role !== "accumulator" && typeName === "f16" ? F16_OPERAND_REGISTERS : fragment.registers;
  return { ...fragment, slots: decoder[use](index, count, bits === 64 ? B64 : B32) };
}

interface Types {
  readonly d: AccumulatorName | "f64";
  readonly a: ElementType | "f64";
  readonly b: ElementType | "f64";
  readonly c: AccumulatorName | "f64";
}

function tiledMma(decoder: Decoder, shape: MatrixShape, types: Types, compute: (warp: Warp) => void): Run {
  const nameOf = (type: ElementType | "f64"): string => (type === "f64" ? type : type.name);
  const a = takeFragment(decoder, 1, "sources", "a", shape, nameOf(types.a));
  const b = takeFragment(decoder, 2, "sources", "b", shape, nameOf(types.b));
  const c = takeFragment(decoder, 3, "sources", "accumulator", shape, types.c);
  const d = takeFragment(decoder, 0, "results", "accumulator", shape, types.d);
  return (warp, mask) => {
    warp.requireWholeWarp(mask);
    readOperand(warp, a, types.a, A);
    readOperand(warp, b, types.b, B);
    readSums(warp, c, types.c);
    compute(warp);
    writeSums(warp, d, types.d);
  };
}

export function productMma(decoder: Decoder, product: Product, addend: AccumulatorName): Run {
  const { m, n, k, a, b, accumulator } = product;
  return tiledMma(decoder, [m, n, k], { d: accumulator, a, b, c: addend }, (warp) => multiply(warp, product));
}

export function doubleMma(decoder: Decoder, shape: MatrixShape): Run {
  const [d, a, b, c] = [0, 1, 2, 3].map(() => decoder.need("f64"));
  const rounding = takeRounding(decoder);
  return tiledMma(decoder, shape, { d, a, b, c }, (warp) => multiplyDoubles(warp, ...shape, rounding));
}

export function bitMma(decoder: Decoder, shape: MatrixShape): Run {
  const [d, c] = [0, 1].map(() => decoder.need("s32"));
  const [a, b] = [0, 1].map(() => elementType(decoder.need("b1")));
  const operation = decoder.need("and", "xor");
  decoder.need("popc");
  return tiledMma(decoder, shape, { d, a, b, c }, (warp) => multiplyBits(warp, ...shape, operation));
}
