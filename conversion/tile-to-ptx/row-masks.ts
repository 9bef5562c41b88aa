/**
 * A thread that holds a whole row of a mask compares consecutive integers with one bound. The outcome changes only
 * where they pass the bound, and where they wrap. So 32 outcomes are made at once, as the bits of a word. ptxas moves
 * several bits to predicates in one instruction, if each is tested just before its select.
 */

import * as arith from "../../dialects/arith/index.ts";
import { hasType, IntegerAttr, i32, type Operation, TensorType, type Value } from "../../ir/index.ts";
import type { ThreadBuilder } from "../thread/index.ts";

const RUN = 32;

/** Builds a word whose bit i is predicate i of a run. */
type Bits = () => Value;

const areSame = (values: readonly unknown[]): boolean => values.every((value) => value === values[0]);

function areConsecutive(t: ThreadBuilder, values: readonly Value[]): boolean {
  const sumOf = (value: Value): [base: Value, offset: number] => {
    const sum = t.builder.producer(value, arith.AddIOp);
    const offset = sum && t.builder.constant(sum.rhs);
    return sum && IntegerAttr.is(offset) ? [sum.lhs, Number(offset.value)] : [value, 0];
  };
  const [base, last] = sumOf(values[RUN - 1]);
  return values.every((value, i) => {
    const [own, offset] = value === base ? [base, 0] : sumOf(value);
    return own === base && offset === last - (RUN - 1) + i;
  });
}

function everyBit(t: ThreadBuilder, predicate: Value): Value {
  return t.select(predicate, t.constant(-1), t.constant(0));
}

/** Bit i is set if one of `first + 1` to `first + i` is `point`. */
function bitsFrom(t: ThreadBuilder, first: Value, point: Value): Value {
  const between = t.binary(arith.SubIOp, t.binary(arith.SubIOp, point, first), 1);
  return t.binary(arith.ShLIOp, t.constant(~1), t.binary(arith.MinUIOp, between, RUN - 1));
}

function comparedBits(t: ThreadBuilder, run: readonly Value[]): Bits | undefined {
  const tests = run.flatMap((value) => t.builder.producer(value, arith.CmpIOp) ?? []);
  const [, sign, order] = /^([su])(..)$/.exec(tests[0]?.predicate ?? "") ?? [];
  if (!sign || tests.length < RUN || tests[0].lhs.type !== i32) return undefined;
  const sides = [tests.map(({ lhs }) => lhs), tests.map(({ rhs }) => rhs)];
  const rising = [0, 1].find((side) => areSame(sides[1 - side]) && areConsecutive(t, sides[side]));
  if (rising === undefined || !areSame(tests.map(({ predicate }) => predicate))) return undefined;
  const [[first], [bound]] = [sides[rising], sides[1 - rising]];
  const changesAtBound = (order === "lt" || order === "ge") === (rising === 0);
  return () =>
    [
      everyBit(t, run[0]),
      bitsFrom(t, first, changesAtBound ? bound : t.binary(arith.AddIOp, bound, 1)),
      bitsFrom(t, first, t.constant(sign === "s" ? -(2 ** 31) : 0)),
    ].reduce((a, b) => t.binary(arith.XOrIOp, a, b));
}

function bitsOf(t: ThreadBuilder, run: readonly Value[]): Bits | undefined {
  if (areSame(run)) return () => everyBit(t, run[0]);
  for (const logic of [arith.AndIOp, arith.OrIOp]) {
    if (!t.builder.producer(run[0], logic)) continue;
    const ops = run.flatMap((value) => t.builder.producer(value, logic) ?? []);
    const [lhs, rhs] = (["lhs", "rhs"] as const).map((side) =>
      ops.length === RUN
        ? bitsOf(
            t,
            ops.map((op) => op[side]),
          )
        : undefined,
    );
    return lhs && rhs && (() => t.binary(logic, lhs(), rhs()));
  }
  return comparedBits(t, run);
}

/** The registers of the op's result, if it selects by a mask that consists of such runs. */
export function selectedByBits(op: Operation, t: ThreadBuilder): readonly Value[] | undefined {
  const select = arith.SelectOp.match(op);
  if (!select || !hasType(select.condition, TensorType)) return undefined;
  const conditions = t.registers(select.condition);
  if (conditions.length % RUN !== 0) return undefined;
  const words: Bits[] = [];
  for (let start = 0; start < conditions.length; start += RUN) {
    const run = conditions.slice(start, start + RUN);
    const bits = areSame(run) ? undefined : bitsOf(t, run);
    if (!bits) return undefined;
    words.push(bits);
  }
  const [ifTrue, ifFalse] = [t.registers(select.trueValue), t.registers(select.falseValue)];
  return words.flatMap((build, word) => {
    const bits = build();
    return Array.from({ length: RUN }, (_, bit) => {
      const isSet = t.compare("ne", t.binary(arith.AndIOp, bits, 1 << bit), 0);
      return t.select(isSet, ifTrue[word * RUN + bit], ifFalse[word * RUN + bit]);
    });
  });
}
