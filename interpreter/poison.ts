/**
 * An op that may run speculatively, such as a shift by the width or more, gives poison instead of a fault. Poison is
 * followed through element-wise ops, and is a fault once it is stored or decides a branch.
 */
import { AndIOp, OrIOp, SelectOp } from "../dialects/arith/index.ts";
import { elementTypeOf, i1, type Operation, ShapedType, type Value } from "../ir/index.ts";
import type { Scalar } from "../numerics/index.ts";
import { Fault } from "./values.ts";

/** For each element that is poison, by its row-major position: where that came from. */
export type Poison = ReadonlyMap<number, string>;

/** Whether the result is the same whatever this operand is. */
function isIgnored(op: Operation, position: number, operands: readonly Scalar[]): boolean {
  if (SelectOp.is(op)) return position === (operands[0] ? 2 : 1);
  const other = operands[1 - position];
  return AndIOp.is(op)
    ? other === 0n
    : OrIOp.is(op) && elementTypeOf(op.results[0].type) === i1 && other === 1n;
}

/** The poison of one agent's values. */
export class PoisonedValues {
  readonly #own = new Map<Value, Poison>();

  constructor(private readonly parent?: PoisonedValues) {}

  get isEmpty(): boolean {
    return this.#own.size === 0 && (this.parent?.isEmpty ?? true);
  }

  of(value: Value): Poison | undefined {
    return this.#own.get(value) ?? this.parent?.of(value);
  }

  /** Gives an element-wise result the poison that its op `made`, and that of its operands. */
  follow(
    op: Operation,
    result: Value,
    made: Poison | undefined,
    count: number,
    operandsAt: (element: number) => readonly Scalar[],
  ): void {
    const poison = new Map(made);
    for (const [position, operand] of op.operands.entries()) {
      const given = this.of(operand);
      for (let element = 0; given && element < count; element++) {
        const cause = given.get(ShapedType.is(operand.type) ? element : 0);
        if (cause && !poison.has(element) && !isIgnored(op, position, operandsAt(element)))
          poison.set(element, cause);
      }
    }
    if (poison.size > 0) this.#own.set(result, poison);
    else this.#own.delete(result);
  }

  /** `used` gives the elements that matter. */
  requireDefined(value: Value, used: () => Iterable<Scalar> = () => [0]): void {
    const poison = this.of(value);
    for (const element of poison ? used() : []) {
      const cause = poison?.get(Number(element));
      if (cause) throw new Fault(`uses the result of ${cause}`);
    }
  }
}
