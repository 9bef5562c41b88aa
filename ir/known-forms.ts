/**
 * Most ops repeat the types and attributes of an earlier op of their kind. The checks that look at
 * nothing else then have the same answer, and the verifier skips them.
 */
import type { Attributes } from "./attributes.ts";
import type { OpDefinition } from "./op-definition.ts";
import type { Operation, Value } from "./operation.ts";
import type { Trait } from "./traits.ts";

const FORMS_KEPT = 4;

function sameTypeList(a: readonly Value[], b: readonly Value[]): boolean {
  if (a.length !== b.length) return false;
  for (let i = 0; i < a.length; i++) if (a[i].type !== b[i].type) return false;
  return true;
}

export function sameAttributes(a: Attributes, b: Attributes): boolean {
  if (a === b) return true;
  for (const name in a) if (a[name] !== b[name]) return false;
  for (const name in b) if (!Object.hasOwn(a, name)) return false;
  return true;
}

/** The latest ops of one kind that passed. */
export class KnownForms {
  readonly #passed: Operation[] = [];
  #next = 0;
  /** The traits whose checks depend on more than the form. */
  readonly contextualTraits: readonly Trait[];

  constructor({ spec }: OpDefinition) {
    this.contextualTraits = spec.traits?.filter((trait) => trait.verify && !trait.local) ?? [];
  }

  has(op: Operation): boolean {
    if (op.regions.length > 0 || op.successors.length > 0) return false;
    const passed = this.#passed;
    for (let i = 0; i < passed.length; i++) {
      const other = passed[i];
      const sameTypes = sameTypeList(op.results, other.results) && sameTypeList(op.operands, other.operands);
      if (sameTypes && sameAttributes(op.attributes, other.attributes)) return true;
    }
    return false;
  }

  add(op: Operation): void {
    if (op.regions.length === 0 && op.successors.length === 0) this.#passed[this.#next++ % FORMS_KEPT] = op;
  }
}

const tables = new Map<OpDefinition, KnownForms>();

export function knownFormsOf(definition: OpDefinition): KnownForms {
  let forms = tables.get(definition);
  if (!forms) {
    forms = new KnownForms(definition);
    tables.set(definition, forms);
  }
  return forms;
}
