import type { OpDefinition, OpView } from "./op-definition.ts";
import type { Operation } from "./operation.ts";

/** A question that ops of any dialect can answer. The answer can be attached from anywhere. */
export class OpInterface<Answer> {
  readonly #implementations = new Map<OpDefinition, (op: Operation) => Answer>();

  constructor(readonly name: string) {}

  attach<V extends OpView, F extends object>(
    definition: OpDefinition<V, F>,
    answer: (view: V) => Answer,
  ): void {
    this.#implementations.set(definition, (op) => answer(definition.view(op)));
  }

  has(definition: OpDefinition): boolean {
    return this.#implementations.has(definition);
  }

  of(op: Operation): Answer | undefined {
    return this.#implementations.get(op.definition)?.(op);
  }
}

export function defineInterface<Answer>(name: string): OpInterface<Answer> {
  return new OpInterface(name);
}
