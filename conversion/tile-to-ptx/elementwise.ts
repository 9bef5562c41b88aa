/** Tensors that are made or changed one element at a time. */

import * as arith from "../../dialects/arith/index.ts";
import { InlinePtxOp, IotaOp, layoutOf, RandomOp, SplatOp } from "../../dialects/tile/index.ts";
import {
  bitWidth,
  ConstantLike,
  constantOf,
  DenseElementsAttr,
  Elementwise,
  elementTypeOf,
  hasType,
  type Operation,
  TensorType,
  Value,
} from "../../ir/index.ts";
import { product, registerOffsets } from "../../layout/index.ts";
import { skipOnesPin } from "../../transforms/schedule/loops/pins.ts";
import { Int, type ThreadBuilder, type ThreadPattern, threadPattern } from "../thread/index.ts";
import { anyScales } from "../thread/warp.ts";
import { computedInPairs } from "./paired-floats.ts";
import { selectedByBits } from "./row-masks.ts";

/** For a product with `tile.skip_ones`. */
function scaledUnlessByOne(op: Operation, t: ThreadBuilder): readonly Value[] | undefined {
  const product = arith.MulFOp.match(op);
  if (!product || !skipOnesPin.of(op)) return undefined;
  const [values, factors] = [t.registers(product.lhs), t.registers(product.rhs)];
  return t.choose(
    anyScales(t, factors),
    () => values.map((value, i) => t.binary(arith.MulFOp, value, factors[i])),
    () => values,
  );
}

const lowerElementwise: ThreadPattern = {
  name: "lower-elementwise",
  root: (op) =>
    op.hasTrait(Elementwise) && !RandomOp.is(op) && !InlinePtxOp.is(op) && TensorType.is(op.results[0]?.type),
  lower(op, t) {
    const together = scaledUnlessByOne(op, t) ?? computedInPairs(op, t) ?? selectedByBits(op, t);
    if (together) return t.tensor(together, op.results[0].type);
    const count = layoutOf(op.results[0].type).size("register");
    const inputs = op.operands.map((operand) =>
      hasType(operand, TensorType) ? t.registers(operand) : undefined,
    );
    // Registers that a broadcast or splat made equal are computed once.
    const computed = new Map<string, readonly Value[]>();
    const outputs = Array.from({ length: count }, (_, register) => {
      const operands = op.operands.map((operand, position) => inputs[position]?.[register] ?? operand);
      const key = operands.map(({ id }) => id).join();
      const results =
        computed.get(key) ??
        t.builder.insert(
          op.with({ operands, results: op.results.map(({ type }) => new Value(elementTypeOf(type))) }),
        ).results;
      computed.set(key, results);
      return results;
    });
    return op.results.map(({ type }, position) =>
      t.tensor(
        outputs.map((results) => results[position]),
        type,
      ),
    );
  },
};

const lowerConstant: ThreadPattern = {
  name: "lower-tensor-constant",
  root: (op) => op.hasTrait(ConstantLike) && TensorType.is(op.results[0].type),
  lower(op, t) {
    const dense = constantOf(op);
    const { type } = op.results[0];
    if (!DenseElementsAttr.is(dense) || !TensorType.is(type))
      return t.fail("a tensor constant must be written dense<...>");
    const layout = layoutOf(type);
    const element = (position: number): Value => {
      const value = dense.elements[position];
      return t.once(`element ${value.id}`, () => t.create(arith.ConstantOp, { value }).result);
    };
    if (dense.elements.length === 1)
      return t.tensor(new Array<Value>(layout.size("register")).fill(element(0)), type);

    // Each register picks among the elements that it can hold, by where the thread's share starts.
    const extents = layout.extents;
    const flat = (coordinates: readonly number[], shape: readonly number[]): number =>
      coordinates.reduce((sum, at, axis) => sum * shape[axis] + at, 0);
    const origin = t
      .origin(layout)
      .reduce((sum, at, axis) => sum.plus(at.times(product(extents.slice(axis + 1)))), Int.of(0));
    const threads = layout.with({ register: [...layout.digits.lane, ...layout.digits.warp] });
    const starts = new Map(registerOffsets(threads).map((start) => [flat(start, extents), start]));
    const registers = registerOffsets(layout).map((offset) => {
      let chosen: Value | undefined;
      for (const [key, start] of starts) {
        const at = start.map((part, axis) => part + offset[axis]);
        if (at.some((coordinate, axis) => coordinate >= type.shape[axis])) continue;
        const value = element(flat(at, type.shape));
        chosen = chosen ? t.select(t.equal(origin, key), value, chosen) : value;
      }
      return chosen ?? element(0);
    });
    return t.tensor(registers, type);
  },
};

const lowerSplat = threadPattern(SplatOp, ({ value, result }, t) =>
  t.tensor(new Array<Value>(layoutOf(result.type).size("register")).fill(value), result.type),
);

const lowerIota = threadPattern(IotaOp, ({ dim, start = 0, result: { type } }, t) => {
  const layout = layoutOf(type);
  const wrapped = (value: number): Value =>
    t.constant(BigInt.asIntN(bitWidth(type.element), BigInt(value)), type.element);
  const own = t.cast(t.i32(t.origin(layout)[dim]), type.element);
  const first =
    start === 0
      ? own
      : t.binary(arith.AddIOp, own, typeof start === "number" ? wrapped(start) : t.cast(start, type.element));
  return t.tensor(
    registerOffsets(layout).map((offset) =>
      offset[dim] === 0 ? first : t.binary(arith.AddIOp, first, wrapped(offset[dim])),
    ),
    type,
  );
});

export const elementwisePatterns = [lowerElementwise, lowerConstant, lowerSplat, lowerIota];
