/** Gathers, scatters and atomics. */

import * as tile from "../dialects/tile/index.ts";
import { type Type, tensorType, type Value } from "../ir/index.ts";
import { emit, traceMembers } from "./context.ts";
import { Expr, type Operand, valueOfType } from "./expr.ts";

export interface Ordering<Order = tile.MemoryOrder> {
  readonly order?: Order;
  readonly scope?: tile.MemoryScope;
}

/** The elements of a buffer that scalars and tensors of indices choose. */
export class Indexed {
  readonly #element: Type;

  constructor(
    private readonly operand: tile.RegionOperand,
    private readonly mask?: Value,
  ) {
    this.#element = tile.elementOf(operand);
  }

  /** Only where a mask holds, which has the tile's first axes. */
  where(mask: Expr): Indexed {
    return new Indexed(this.operand, mask.value);
  }

  /** That of the indices, then `runs` along the buffer's last axes. */
  #type(runs: readonly number[] = []): Type {
    const shape = [...(this.operand.offsets.map(tile.indexTensor).find(Boolean)?.type.shape ?? []), ...runs];
    return shape.length > 0 ? tensorType(shape, this.#element) : this.#element;
  }

  #value(given: Operand): Value {
    return given instanceof Expr && given.shape.length > 0
      ? given.to(this.#element).value
      : valueOfType(given, this.#type());
  }

  load(...runs: readonly number[]): Expr {
    return new Expr(
      emit(tile.GatherNdOp, { source: this.operand, mask: this.mask, result: this.#type(runs) }).result,
    );
  }

  store(tensor: Operand): void {
    emit(tile.ScatterOp, { value: this.#value(tensor), destination: this.operand, mask: this.mask });
  }

  /** Gives the old values. `cas` needs `compare`. */
  atomic(
    kind: tile.AtomicKind,
    given: Operand,
    { compare, ...ordering }: Ordering & { compare?: Operand } = {},
  ): Expr {
    const value = this.#value(given);
    const expected = compare === undefined ? undefined : valueOfType(compare, value.type);
    const fields = {
      kind,
      value,
      destination: this.operand,
      compare: expected,
      mask: this.mask,
      old: value.type,
    };
    return new Expr(emit(tile.AtomicOp, { ...fields, ...ordering }).op.results[0]);
  }

  atomicLoad(ordering: Ordering<"relaxed" | "acquire"> = {}): Expr {
    return new Expr(
      emit(tile.AtomicLoadOp, { source: this.operand, mask: this.mask, result: this.#type(), ...ordering })
        .result,
    );
  }

  atomicStore(given: Operand, ordering: Ordering<"relaxed" | "release"> = {}): void {
    emit(tile.AtomicStoreOp, {
      value: this.#value(given),
      destination: this.operand,
      mask: this.mask,
      ...ordering,
    });
  }
}
traceMembers(Indexed);
