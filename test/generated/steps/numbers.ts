/** Element-wise steps whose results are far from small integers. Each writes them out, and hands on something tamer. */
import {
  bf16,
  count,
  type Dice,
  e4m3,
  e5m2,
  f16,
  f32,
  i8,
  i16,
  i32,
  i64,
  type Program,
  type Tensor,
  typeOf,
} from "../program.ts";
import { anyTensor, cast, clamp, pickShape, store, tensorLike } from "../values.ts";

function by(p: Program, op: string, { name, shape, element }: Tensor, value: number, bound: number): Tensor {
  return p.tensor(shape, element, bound, `arith.${op} ${name}, ${p.constant(shape, element, value).name}`);
}

/** Consecutive offsets share Philox's rounds, if they start at a multiple of 4. Others do not. */
function random(p: Program, dice: Dice, shape: number[], element = i32): Tensor {
  const type = dice.pick([i32, i64]);
  const start = p.scalar(
    `arith.muli %block, ${dice.oneIn(4) ? p.runTime(6) : p.index(dice.pick([4096, 1001, 2 ** 30]))} : index`,
  );
  const source = dice.pick(["flat", "axis", "data"]);
  const numbered = source === "flat" ? [count(shape)] : shape;
  const iota = () =>
    p.tensor(
      numbered,
      type,
      0,
      `tile.iota dim(${numbered.length - 1 - dice.below(numbered.length)}) from ${start}`,
    );
  const offsets =
    source === "data"
      ? tensorLike(p, dice, shape, type)
      : p.tensor(shape, type, 0, `tile.reshape ${iota().name}`);
  const seed = dice.oneIn(2)
    ? p.runTime(dice.pick([7, -1, 2 ** 40 + 3]))
    : p.scalar(`arith.constant ${dice.pick([1, -5])} : ${type.name}`);
  return p.tensor(shape, element, 2 ** 31, `tile.random ${seed}, ${offsets.name}`);
}

export const numberSteps = {
  random(p: Program, dice: Dice) {
    const drawn = random(p, dice, pickShape(p, dice), dice.pick([i32, f32]));
    store(p, dice, drawn);
    if (drawn.element === i32) return by(p, "shrsi", drawn, 24, 128);
    return p.tensor(drawn.shape, f32, 16, `math.floor ${by(p, "mulf", drawn, 16, 16).name}`);
  },

  stochasticRound(p: Program, dice: Dice) {
    const scaled = by(
      p,
      "mulf",
      clamp(p, cast(p, anyTensor(p, dice), f32), 40),
      dice.pick([1237, 37, 11]),
      2 ** 16,
    );
    const { shape } = scaled;
    const element = dice.pick([bf16, f16, ...(p.hasFp8 ? [e4m3, e5m2] : [])]);
    const rounded = p.tensor(
      shape,
      element,
      2 ** 16,
      `tile.stochastic_round ${scaled.name}, ${random(p, dice, shape).name}`,
    );
    store(p, dice, rounded);
    return cast(p, rounded, f32);
  },

  multiplyHigh(p: Program, dice: Dice) {
    const element = dice.pick([i32, i64, i16, i8]);
    const bits = 8 * element.bytes;
    const left = cast(p, anyTensor(p, dice), element);
    const [a, b] = [left, tensorLike(p, dice, left.shape, element, left)].map((x) =>
      by(p, "muli", x, 2 ** Math.min(bits - 2, 52) - 5, 0),
    );
    const [low, high] = [0, 1].map(() => ({ ...a, name: p.name() }));
    p.line(
      `${low.name}, ${high.name} = arith.mul${dice.pick(["s", "u"])}i_extended ${a.name}, ${b.name} : ${typeOf(a)}`,
    );
    store(p, dice, high);
    return by(p, "shrsi", dice.pick([high, low]), bits - 6, 32);
  },

  /** The interpreter runs the op that the comment gives. */
  inlinePtx(p: Program, dice: Dice) {
    const [element, instruction, pack, op] = dice.pick([
      [i32, "sub.s32", 1, "subi"],
      [f16, "sub.f16x2", 2, "subf"],
      [f32, "sub.f32", 1, "subf"],
      [i16, "sub.s16", 1, "subi"],
      [i64, "sub.s64", 1, "subi"],
      [i8, "xor.b32", 4, "xori"],
      [i8, "xor.b16", 2, "xori"],
      [i16, "xor.b64", 4, "xori"],
    ] as const);
    const a = clamp(p, cast(p, anyTensor(p, dice), element), 63);
    const operands = `${a.name}, ${clamp(p, tensorLike(p, dice, a.shape, element, a), 63).name}`;
    const text = (type: string) =>
      `tile.inline_ptx "${instruction} $0, $1, $2;"(${operands}) pack(${pack}) : ${type} // means arith.${op} ${operands} : ${type}`;
    return p.tensor(a.shape, element, 126, text);
  },

  /** As the front ends write it. For small integers, 16 times the result is far from where it rounds the other way. */
  sigmoid(p: Program, dice: Dice) {
    const { name, shape } = clamp(p, cast(p, anyTensor(p, dice), f32), 8);
    const flags = dice.maybe(" fastmath<afn>");
    const op = (text: string) => p.tensor(shape, f32, 16, text);
    const one = p.constant(shape, f32, 1).name;
    const power = op(`math.exp ${op(`arith.negf ${name}`).name}${flags}`);
    const sigmoid = op(`arith.divf ${one}, ${op(`arith.addf ${one}, ${power.name}`).name}${flags}`);
    return op(`math.roundeven ${by(p, "mulf", sigmoid, 16, 16).name}`);
  },
};
