/**
 * An op that may run speculatively, such as a shift by the width or more, gives poison instead of a fault. Poison
 * travels with its value through computations, loops and calls. It is a fault once anything else depends on it.
 */
import { AndIOp, OrIOp, SelectOp } from "../dialects/arith/index.ts";
import { bitWidth, elementTypeOf, FloatType, i1, type Operation, type Type } from "../ir/index.ts";
import type { Scalar } from "../numerics/index.ts";
import { Fault, type RuntimeValue, Tile } from "./values.ts";

/** For each element that is poison, by its row-major position: where that came from. */
export type Causes = ReadonlyMap<number, string>;

/** A scalar or a tensor with poison in it. Those elements of `held` are arbitrary. */
export class Poisoned {
  constructor(
    readonly held: Scalar | Tile,
    readonly causes: Causes,
  ) {}

  get firstCause(): string {
    const [cause] = this.causes.values();
    return cause;
  }
}

export class PoisonFault extends Fault {
  constructor(cause: string) {
    super(`uses the result of ${cause}`);
  }
}

export function withPoison(held: Scalar | Tile, causes: Causes): RuntimeValue {
  return causes.size > 0 ? new Poisoned(held, causes) : held;
}

export function ignoringPoison(value: RuntimeValue): RuntimeValue {
  return value instanceof Poisoned ? value.held : value;
}

/** A scalar stands for every element. */
export function causeAt(value: RuntimeValue, element: number): string | undefined {
  return value instanceof Poisoned ? value.causes.get(value.held instanceof Tile ? element : 0) : undefined;
}

/** The value, of which the elements at `used` must be no poison; by default, all of them. */
export function defined(value: RuntimeValue, used?: () => Iterable<Scalar>): RuntimeValue {
  if (!(value instanceof Poisoned)) return value;
  for (const element of used?.() ?? value.causes.keys()) {
    const cause = causeAt(value, Number(element));
    if (cause) throw new PoisonFault(cause);
  }
  return value.held;
}

/** One element of a tensor, with its poison. */
export function elementAt(tensor: RuntimeValue, position: number): RuntimeValue {
  const held = ignoringPoison(tensor);
  const [element, cause] = [held instanceof Tile ? held.elements[position] : held, causeAt(tensor, position)];
  return cause && typeof element !== "object" ? new Poisoned(element, new Map([[0, cause]])) : element;
}

/** The tensor of these scalars, with their poison. */
export function tensorOf(
  type: Parameters<typeof Tile.zeros>[0],
  scalarAt: (position: number) => RuntimeValue,
): RuntimeValue {
  const causes = new Map<number, string>();
  const tile = Tile.generate(type, (position) => {
    const scalar = scalarAt(position);
    if (scalar instanceof Poisoned) causes.set(position, scalar.firstCause);
    const held = ignoringPoison(scalar);
    if (typeof held === "object") throw new Fault("needs a scalar for each element");
    return held;
  });
  return withPoison(tile, causes);
}

/** Whether an element-wise op gives the same whatever the operand at `position` is. */
function isIgnored(op: Operation, position: number, operands: readonly RuntimeValue[]): boolean {
  if (SelectOp.is(op)) return position === (operands[0] ? 2 : 1);
  const other = operands[1 - position];
  return AndIOp.is(op)
    ? other === 0n
    : OrIOp.is(op) && elementTypeOf(op.results[0].type) === i1 && other === 1n;
}

/** The cause of the poison that one element of an element-wise result takes from its operands. */
export function inheritedCause(
  op: Operation,
  operands: readonly RuntimeValue[],
  element: number,
): string | undefined {
  if (!operands.some((operand) => causeAt(operand, element))) return undefined;
  const scalars = operands.map((operand) => elementAt(operand, element));
  const source = scalars.find((scalar, i) => scalar instanceof Poisoned && !isIgnored(op, i, scalars));
  return source instanceof Poisoned ? source.firstCause : undefined;
}

function extremesOf(type: Type): readonly Scalar[] {
  const element = elementTypeOf(type);
  if (FloatType.is(element)) return [-Infinity, Infinity];
  const least = -(1n << BigInt(bitWidth(element) - 1));
  return element === i1 ? [0n, 1n] : [least, -least - 1n];
}

function replacingPoison(value: RuntimeValue, type: Type, extreme: number): RuntimeValue {
  if (!(value instanceof Poisoned) || !(value.held instanceof Tile)) return ignoringPoison(value);
  const { shape, elements } = value.held;
  const [changed, standIn] = [elements.slice(0, elements.length), extremesOf(type)[extreme]];
  for (const position of value.causes.keys()) changed[position] = standIn;
  return new Tile(shape, changed);
}

/**
 * The results of any computation on operands with poison, a plugin's too. It is repeated with the least and the
 * greatest value in place of a tensor's poison, and the elements that then change are poison. A scalar poisons all.
 */
export function computeWithPoison(
  op: Operation,
  operands: readonly RuntimeValue[],
  compute: (operands: readonly RuntimeValue[]) => readonly RuntimeValue[],
): RuntimeValue[] {
  const poisoned = operands.filter((operand) => operand instanceof Poisoned);
  const scalar = poisoned.find(({ held }) => !(held instanceof Tile));
  const { firstCause } = scalar ?? poisoned[0];
  const trials = [0, 1].map((extreme) =>
    compute(operands.map((operand, i) => replacingPoison(operand, op.operands[i].type, extreme))),
  );
  return compute(operands.map(ignoringPoison)).map((result, which) => {
    if (typeof result === "object" && !(result instanceof Tile)) return result;
    const positions = Array.from(
      { length: result instanceof Tile ? result.elements.length : 1 },
      (_, i) => i,
    );
    const changed = positions.filter(
      (i) => scalar || trials.some((trial) => !Object.is(elementAt(trial[which], i), elementAt(result, i))),
    );
    return withPoison(result, new Map(changed.map((i) => [i, firstCause])));
  });
}
