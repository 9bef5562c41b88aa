import { Immer, immerable } from "immer";
import type { Attribute } from "./interned.ts";
import type { Location } from "./location.ts";
import type { OpDefinition } from "./op-definition.ts";
import { Block, type BlockLabel, Operation, Region, type Value } from "./operation.ts";

export interface OperationDraft {
  readonly definition: OpDefinition;
  readonly name: string;
  location: Location;
  operands: Value[];
  results: Value[];
  attributes: Record<string, Attribute>;
  regions: { blocks: { arguments: Value[]; operations: OperationDraft[]; label: BlockLabel }[] }[];
  successors: BlockLabel[];
}

// Values, types, attributes and definitions stay undraftable, and so keep their identity.
for (const node of [Operation, Block, Region]) Reflect.set(node.prototype, immerable, true);

// To freeze, immer visits every nested op. That is wasted in the packed tile-opt, which freezes nothing.
const { produce } = new Immer({ autoFreeze: Object.isFrozen(Object.freeze({})) });

/**
 * Changes an op, or anything nested in it, as if it were mutable. The result shares all that was
 * not touched, and is `op` itself if nothing was.
 */
export function edit(op: Operation, recipe: (draft: OperationDraft) => void): Operation {
  return produce<Operation, OperationDraft>(op, (draft) => void recipe(draft));
}
