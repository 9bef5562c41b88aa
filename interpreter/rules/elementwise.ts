/** Any op that says what it does to one element: most of arith and math. */

import { ResultSemantics, type ScalarFunction, ScalarSemantics } from "../../dialects/arith/index.ts";
import { Promises } from "../../dialects/arith/promises.ts";
import { elementTypeOf, FloatType, type Operation, Pure, ShapedType, type Type } from "../../ir/index.ts";
import { sourcePosition } from "../../ir/location.ts";
import type { Scalar } from "../../numerics/index.ts";
import type { Rule } from "../agent.ts";
import { ignoringPoison, inheritedCause, Poisoned, withPoison } from "../poison.ts";
import { type Elements, Fault, type RuntimeValue, Tile, zeros } from "../values.ts";

export function elementwiseRule(op: Operation): Rule | undefined {
  const single = ScalarSemantics.of(op);
  const parts = (single ? [single] : ResultSemantics.of(op))?.map((compute, i) =>
    resultOf(op, op.results[i].type, compute),
  );
  if (!parts) return undefined;
  return (agent) => {
    const operands = op.operands.map((operand) => agent.get(operand));
    return parts.map((part) => part(operands));
  };
}

function scalarOf(operand: RuntimeValue): Scalar {
  const held = ignoringPoison(operand);
  if (typeof held === "object") throw new Fault("has an operand that the interpreter does not model");
  return held;
}

function spread(operand: RuntimeValue, count: number): Elements {
  const held = ignoringPoison(operand);
  return held instanceof Tile ? held.elements : zeros(typeof held === "bigint", count).fill(scalarOf(held));
}

function resultOf(
  op: Operation,
  type: Type,
  compute: ScalarFunction,
): (operands: readonly RuntimeValue[]) => RuntimeValue {
  const brokenPromise = Promises.of(op);
  const causes = new Map<number, string>();
  const poison = (position: number, problem: string): void => {
    const line = sourcePosition(op.location)?.line;
    causes.set(position, `'${op.name}'${line ? ` on line ${line}` : ""}, which ${problem}`);
  };
  const listed = (scalars: readonly Scalar[]): string =>
    op.operands.length === 1 ? `the operand ${scalars[0]}` : `the operands ${scalars[0]} and ${scalars[1]}`;
  const checked = (computed: Scalar | undefined, position: number, a: Scalar, b: Scalar): Scalar => {
    if (computed !== undefined) {
      const flag = brokenPromise?.(a, b);
      if (flag) poison(position, `breaks its promise '${flag}' for ${listed([a, b])}`);
      return computed;
    }
    const problem = `is undefined for ${listed([a, b])}`;
    if (!op.hasTrait(Pure)) throw new Fault(problem);
    poison(position, problem);
    return FloatType.is(elementTypeOf(type)) ? Number.NaN : 0n;
  };
  const onScalars = (operands: readonly RuntimeValue[]): Scalar => {
    const scalars = operands.map(scalarOf);
    return checked(compute(...scalars), 0, scalars[0], scalars[1] ?? scalars[0]);
  };
  const onTensors = (operands: readonly RuntimeValue[], result: Tile): Tile => {
    const { elements } = result;
    const all = operands.map((operand) => spread(operand, elements.length));
    const [a, b = a, c = a] = all;
    for (let i = 0; i < elements.length; i++) {
      const computed = all.length <= 3 ? compute(a[i], b[i], c[i]) : compute(...all.map((each) => each[i]));
      elements[i] = computed === undefined || brokenPromise ? checked(computed, i, a[i], b[i]) : computed;
    }
    return result;
  };
  return (operands) => {
    const inherits = operands.some((operand) => operand instanceof Poisoned);
    // Only divisions are not pure, and a divisor that is poison may be zero.
    const divisor = operands[1];
    if (divisor instanceof Poisoned && !op.hasTrait(Pure))
      throw new Fault(`divides by the result of ${divisor.firstCause}`);
    if (causes.size > 0) causes.clear();
    const result = ShapedType.is(type) ? onTensors(operands, Tile.zeros(type)) : onScalars(operands);
    const count = result instanceof Tile ? result.elements.length : 1;
    for (let i = 0; inherits && i < count; i++) {
      const cause = inheritedCause(op, operands, i);
      if (cause) causes.set(i, cause);
    }
    return causes.size > 0 ? withPoison(result, new Map(causes)) : result;
  };
}
