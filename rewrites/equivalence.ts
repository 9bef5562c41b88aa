/** When two ops without regions compute the same thing. */
import { Commutative, type Operation, sameAttributes } from "../ir/index.ts";

function sameOperands(a: Operation, b: Operation): boolean {
  const [x, y] = [a.operands, b.operands];
  if (x.length !== y.length) return false;
  if (x.length === 2 && x[0] === y[1] && x[1] === y[0] && a.hasTrait(Commutative)) return true;
  for (let i = 0; i < x.length; i++) if (x[i] !== y[i]) return false;
  return true;
}

export function areEquivalent(a: Operation, b: Operation): boolean {
  return (
    a.definition === b.definition &&
    sameOperands(a, b) &&
    sameAttributes(a.attributes, b.attributes) &&
    a.results.length === b.results.length &&
    a.results.every((result, position) => result.type === b.results[position].type)
  );
}

function mix(id: number): number {
  const product = Math.imul(id + 1, 0x9e3779b1);
  return Math.imul(product ^ (product >>> 15), 0x85ebca6b);
}

/** Equal for equivalent ops, and small enough to be an unboxed map key. Sums make it ignore order. */
export function hashOp({ definition, operands, attributes, results }: Operation): number {
  let hash = definition.name.length;
  for (let i = 0; i < operands.length; i++) hash = (hash + mix(operands[i].id)) | 0;
  for (const name in attributes) hash = (hash + mix(~attributes[name].id - 1)) | 0;
  return (hash + (results[0]?.type.id ?? 0)) & 0x3fffffff;
}
