/** 4-bit values, and block-scaled and sparse MMAs. Values of fp4 are halves, so results are scaled up to integers. */
import {
  bf16,
  type Dice,
  type ElementType,
  e4m3,
  e5m2,
  e8m0,
  f16,
  f32,
  fp4,
  i4,
  i8,
  i16,
  i32,
  type Program,
  type Tensor,
  typeOf,
} from "../program.ts";
import { INPUT_BOUND, MAX_TRIPS, pickShape, store } from "../values.ts";
import { forLoop } from "./portable.ts";

/** The six pairs of rising positions. */
const KEPT = [0x4, 0x8, 0x9, 0xc, 0xd, 0xe];
const metadataWord = (digits: number) =>
  [0, 1, 2, 3].reduce((word, i) => 16 * word + KEPT[Math.floor(digits / 6 ** i) % 6], 0);

/** A fresh input with a part for each iteration, as a tensor or in shared memory. */
function input(
  p: Program,
  dice: Dice,
  shape: number[],
  element: ElementType,
  [low, high]: number[],
  isShared: boolean,
  encode?: (value: number) => number,
): string {
  // Outside its tensor a scale of e8m0 would read as 2^-127, and sums would be inexact.
  const name =
    element === e8m0
      ? p.staticGlobal([MAX_TRIPS, ...shape], element, low, high)
      : p.global(dice, [MAX_TRIPS, ...shape], element, low, high, !dice.oneIn(6)).name;
  Object.assign(p.arguments.at(-1), { encode });
  const corner = `${name}[${[p.counters.at(-1) ?? 0, ...shape.map(() => 0)].join(", ")}]`;
  if (!isShared) return p.tensor(shape, element, high, `tile.load ${corner}`).name;
  const buffer = p.shared(shape, element);
  p.line(`tile.copy ${corner} to ${buffer}`);
  return buffer;
}

const ANY_BYTE = [-128, 127];
const SMALL = [-INPUT_BOUND, INPUT_BOUND];

function nibbles(p: Program, dice: Dice, shape: number[], element: ElementType): Tensor {
  const bytes = input(p, dice, shape.with(-1, shape.at(-1) / 2), i8, ANY_BYTE, false);
  return p.tensor(shape, element, 8, `tile.bitcast ${bytes}`);
}

/** An operand with K last, and the flag that says how it is packed. */
function factor(
  p: Program,
  dice: Dice,
  side: "a" | "b",
  shape: number[],
  element: ElementType,
): [string, string] {
  if (element.bytes >= 1) return [input(p, dice, shape, element, SMALL, dice.oneIn(2)), ""];
  if (element !== fp4 || dice.oneIn(2)) return [nibbles(p, dice, shape, element).name, ""];
  return [input(p, dice, [shape[0], shape[1] / 2], i8, ANY_BYTE, dice.oneIn(2)), ` packed_${side}`];
}

function pickExtents(p: Program, dice: Dice): [m: number, n: number] {
  const [m, n] = dice.pick([
    [128, 128],
    [128, 128],
    [64, 32],
    [128, 64],
    [16, 8],
    [48, 24],
    [37, 5],
  ]);
  return m * n <= p.warps * 32 * 128 ? [m, n] : [32, 32];
}

/** One MMA, or a sum of them over a loop. */
function summed(
  p: Program,
  dice: Dice,
  shape: number[],
  sum: ElementType,
  operands: (c: string) => string,
): Tensor {
  const multiply = (c: Tensor) => p.tensor(shape, sum, 2 ** 20, `tile.gemm ${operands(c.name)}`);
  const start = { ...p.constant(shape, sum, dice.pick([0, 0, 2])), bound: 2 ** 20 };
  const total = dice.oneIn(2)
    ? multiply(start)
    : forLoop(p, dice, start, (c) => p.nested(() => p.line(`scf.yield ${multiply(c).name} : ${typeOf(c)}`)));
  store(p, dice, total);
  return sum.isFloat ? p.tensor(shape, sum, 2 ** 20, `math.floor ${total.name}`) : total;
}

/** A's type, B's, the scales', and how many values of k one scale covers. */
const FORMATS = [
  [e4m3, e4m3, e8m0, 32],
  [fp4, fp4, e8m0, 32],
  [fp4, fp4, e4m3, 16],
  [e4m3, e5m2, e8m0, 32],
  [fp4, e4m3, e8m0, 32],
  [e4m3, e4m3, f32, 64],
  [i4, f16, f16, 32],
  [bf16, i4, bf16, 16],
  [i8, i8, f32, 64],
  [fp4, bf16],
  [fp4, fp4],
  [i4, i8],
  [i4, i4],
] as const;

export const quantizedSteps = {
  scaledGemm(p: Program, dice: Dice) {
    // Half have the formats and shapes that tensor cores scale by themselves.
    const isNative = dice.oneIn(2) && p.hasWarpgroups;
    const [typeA, typeB, scale, span] = dice.pick(isNative ? FORMATS.slice(0, 4) : FORMATS);
    const [m, n, k] = isNative ? [128, 128, 128] : [...pickExtents(p, dice), dice.pick([128, 64])];
    const groups = k / (span ?? k);
    const sides = scale ? dice.pick(isNative ? ["ab"] : ["ab", "a", "b"]) : "";
    const isInterleaved = sides !== "" && m === 128 && n === 128 && groups % 4 === 0 && dice.oneIn(2);
    const scales = (side: string, rows: number) => {
      const blocks = dice.oneIn(5) && rows % 8 === 0 ? dice.pick([rows / 8, 1]) : rows;
      const shape = isInterleaved ? [groups / 4, 32, 16] : [blocks, groups];
      return sides.includes(side)
        ? ` scale_${side}(${input(p, dice, shape, scale, [1, 3], dice.oneIn(2))})`
        : "";
    };
    return summed(p, dice, [m, n], scale || typeA.isFloat || typeB.isFloat ? f32 : i32, (c) => {
      const [[a, packedA], [b, packedB]] = [
        factor(p, dice, "a", [m, k], typeA),
        factor(p, dice, "b", [n, k], typeB),
      ];
      return `${a}, ${b}, ${c} transpose_b${packedA}${packedB}${scales("a", m)}${scales("b", n)}${isInterleaved ? " interleaved" : ""}`;
    });
  },

  sparseGemm(p: Program, dice: Dice) {
    const element = dice.pick([f16, bf16, i8, e4m3, f32]);
    // Half have the shapes that wgmma and tcgen05 take.
    const isNative = dice.oneIn(2) && p.hasWarpgroups;
    const [m, n, k] = isNative
      ? [128, dice.pick([32, 64, 128]), (dice.pick([1, 2]) * 128) / element.bytes]
      : [...pickExtents(p, dice), dice.pick([64, 32, 16, element.bytes === 1 ? 128 : 48])];
    const transposed = isNative || !dice.oneIn(3);
    return summed(p, dice, [m, n], element.isFloat ? f32 : i32, (c) => {
      const [a, b] = [[m, k / 2], transposed ? [n, k] : [k, n]].map((shape) =>
        input(p, dice, shape, element, SMALL, dice.oneIn(2)),
      );
      const metadata = input(p, dice, [m, k / 16], i16, [0, 6 ** 4 - 1], dice.oneIn(2), metadataWord);
      return `${a}, ${b}, ${c}${transposed ? " transpose_b" : ""} sparse(${metadata})`;
    });
  },

  /** A matrix of nibbles, bytes or narrow floats times a vector, in f32 and in groups. */
  matrixVector(p: Program, dice: Dice) {
    const [rows, groups, group] = [
      dice.pick([8, 4, 3, 16]),
      dice.pick([1, 2, 4]),
      dice.pick([128, 64, 32, 24]),
    ];
    const [shape, half] = [[rows, groups * group], dice.pick([f16, bf16])];
    const widen = (op: string, x: Tensor) =>
      p.tensor(x.shape, f32, 256, (type) => `arith.${op} ${x.name} : ${typeOf(x)} to ${type}`);
    const loaded = (extents: number[], element: ElementType, range = SMALL) => {
      const isShared = dice.oneIn(2);
      const name = input(p, dice, extents, element, range, isShared);
      return isShared
        ? p.tensor(extents, element, 128, `tile.load ${name}`)
        : { name, shape: extents, element, bound: 128 };
    };
    const unpacked = () => {
      const bytes = loaded([rows, shape[1] / 2], i8, ANY_BYTE);
      return p.tensor(shape, i8, 15, `tile.unpack ${dice.pick(["unsigned", "signed"])} ${bytes.name}`);
    };
    const codes = dice.pick([
      () => widen(dice.pick(["sitofp", "uitofp"]), unpacked()),
      () => widen(dice.pick(["sitofp", "uitofp"]), loaded(shape, i8, ANY_BYTE)),
      () => widen("sitofp", nibbles(p, dice, shape, i4)),
      () => widen("extf", loaded(shape, dice.pick([half, e4m3]))),
    ])();
    const zero = dice.pick([0, 8, -100]);
    const w = zero
      ? p.tensor(shape, f32, 356, `arith.subf ${codes.name}, ${p.constant(shape, f32, zero).name}`)
      : codes;
    const x = p.tensor(
      shape,
      f32,
      INPUT_BOUND,
      `tile.broadcast ${widen("extf", loaded([shape[1]], half)).name} dim(0)`,
    );
    const bound = 356 * INPUT_BOUND;
    const products = p.tensor(shape, f32, bound, `arith.mulf ${w.name}, ${x.name} fastmath<contract>`);
    const grouped = p.tensor([rows, groups, group], f32, bound, `tile.reshape ${products.name}`);
    return p.tensor([rows, groups], f32, group * bound, `tile.reduce add ${grouped.name} dim(2)`);
  },

  /** 4-bit values go through the ops that move elements between threads, and come out as bytes or widened. */
  nibbles(p: Program, dice: Dice) {
    const element = dice.pick([i4, fp4]);
    const even = pickShape(p, dice, 2).map((extent) => 2 * Math.ceil(Math.min(extent, 48) / 2));
    let x = nibbles(p, dice, even, element);
    for (let left = dice.pick([1, 2, 3]); left > 0; left--) {
      const { name, shape } = x;
      const dim = dice.below(2);
      const [next, text] = dice.pick<() => [number[], string]>([
        () => [shape.toReversed(), `tile.permute ${name} by [1, 0]`],
        () => [shape.toReversed(), `tile.reshape ${name}`],
        () => [
          shape.with(dim, 2),
          `tile.slice ${name}[${[0, 0].with(dim, dice.below(shape[dim] - 1)).join(", ")}]`,
        ],
        () => [
          shape.with(dim, shape[dim] + 2),
          `tile.concat ${name}, ${nibbles(p, dice, shape.with(dim, 2), element).name} dim(${dim})`,
        ],
        () => [shape, `tile.scan ${dice.pick(["max", "min"])} ${name} dim(${dim})`],
        () => [shape, `tile.sort ${name} dim(${dim})`],
        () => [
          shape,
          `arith.${dice.pick(["add", "mul", "sub"])}${element.isFloat ? "f" : "i"} ${name}, ${nibbles(p, dice, shape, element).name}`,
        ],
      ])();
      x = p.tensor(next, element, 8, text);
    }
    if (dice.oneIn(2)) return p.tensor([x.shape[0], x.shape[1] / 2], i8, 128, `tile.bitcast ${x.name}`);
    const widen = (op: string, to: ElementType) =>
      p.tensor(x.shape, to, 16, (type) => `arith.${op} ${x.name} : ${typeOf(x)} to ${type}`);
    if (!element.isFloat)
      return dice.oneIn(2)
        ? widen(dice.pick(["extsi", "extui"]), dice.pick([i8, i32]))
        : widen("sitofp", dice.pick([f16, bf16, f32]));
    const wide = widen("extf", dice.pick([f16, bf16, f32]));
    return p.tensor(x.shape, wide.element, 12, `arith.addf ${wide.name}, ${wide.name}`);
  },
};
