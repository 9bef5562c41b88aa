/** Checks one op against its definition. */
import { DiagnosticError, type Note } from "./diagnostics.ts";
import { Type } from "./interned.ts";
import type { OpDefinition, OpView } from "./op-definition.ts";
import { type FieldValues, isAbsent, type ValueSlots } from "./op-layout.ts";
import { type Operation, typesOf, type Value } from "./operation.ts";
import type { ProducerLookup } from "./pattern.ts";
import { counted } from "./spelling.ts";
import { sameTypes, withoutEncoding } from "./types.ts";

export interface VerifyContext extends ProducerLookup {
  /** Reports `'dialect.op' op <message>` at the op, and ends its verification. */
  error(message: string, notes?: readonly Note[]): never;
  readonly parent: Operation | undefined;
  /** Innermost first. */
  readonly ancestors: readonly Operation[];
  /** The innermost ancestor of one kind. */
  enclosing<V extends OpView, F extends object>(definition: OpDefinition<V, F>): V | undefined;
  /** The op in whose region a result or block argument is defined. */
  parentOf(value: Value): Operation | undefined;
  /** Looks in the nearest symbol table. The op found may not have been verified yet. */
  lookupSymbol(name: string): Operation | undefined;
}

/** An error to throw about an op: `'dialect.op' op <message>`. */
export function opError(op: Operation, message: string, notes: readonly Note[] = []): DiagnosticError {
  return new DiagnosticError(op.location, `'${op.name}' op ${message}`, notes);
}

function checkSizes(op: Operation, noun: string, declared: ValueSlots, count: number): void {
  const { slots, singles, sizesName } = declared;
  if (sizesName === undefined) {
    const varying = singles === slots.length ? undefined : slots.find((slot) => slot.arity !== "single");
    const most = !varying ? singles : varying.arity === "optional" ? singles + 1 : Infinity;
    if (count >= singles && count <= most) return;
    const bound = !varying ? "" : count < singles ? "at least " : "at most ";
    throw opError(op, `expects ${bound}${counted(count < singles ? singles : most, noun)}, but has ${count}`);
  }
  const sizes = declared.storedSizes(op.attributes);
  if (sizes?.length !== slots.length) {
    throw opError(op, `requires '${sizesName}' to be an array<i32> of ${slots.length} sizes`);
  }
  const fits = (size: number, i: number): boolean =>
    slots[i].arity === "single" ? size === 1 : size >= 0 && (slots[i].arity !== "optional" || size <= 1);
  if (!sizes.every(fits) || sizes.reduce((sum, size) => sum + size) !== count) {
    throw opError(
      op,
      `has ${counted(count, noun)}, which '${sizesName}' [${sizes.join(", ")}] does not describe`,
    );
  }
}

function checkValues(op: Operation, noun: string, declared: ValueSlots, values: readonly Value[]): void {
  checkSizes(op, noun, declared, values.length);
  const { slots } = declared;
  const groups = declared.singles === slots.length ? undefined : declared.split(values, op.attributes);
  for (let i = 0; i < slots.length; i++) {
    const slot = slots[i];
    if (slot.arity !== "composite") {
      const { constraint } = slot;
      if (!groups && constraint.is(values[i].type)) continue;
      const wrong = groups ? groups[i].find((value) => !constraint.is(value.type)) : values[i];
      if (wrong)
        throw opError(op, `${noun} '${slot.name}' must be ${constraint.summary}, but got ${wrong.type}`);
    } else if (groups && !isAbsent(slot, groups[i], op.attributes)) {
      const operand = slot.codec.decode(groups[i], op.attributes[slot.name]);
      const problem = operand === undefined ? `must be ${slot.codec.summary}` : slot.codec.verify?.(operand);
      if (problem !== undefined) throw opError(op, `${noun} '${slot.name}' ${problem}`);
    }
  }
}

export function checkInputs(op: Operation): void {
  const { layout } = op.definition;
  checkValues(op, "operand", layout.operands, op.operands);
  for (const { name, spec, preset } of layout.attributes) {
    const stored = op.attributes[name];
    if (stored === undefined) {
      if (!spec.omittable) throw opError(op, `requires attribute '${name}'`);
    } else if (stored !== preset && spec.codec.decode(stored) === undefined) {
      throw opError(op, `attribute '${name}' must be ${spec.codec.summary}, but got ${stored}`);
    }
  }
}

function checkCount(op: Operation, noun: string, count: number, declared: number, open: boolean): void {
  if (open ? count >= declared - 1 : count === declared) return;
  const expected = open ? `at least ${counted(declared - 1, noun)}` : counted(declared, noun);
  throw opError(op, `expects ${expected}, but has ${count}`);
}

/** After this passes, the op's view is what its TypeScript type says. */
export function checkStructure(op: Operation): void {
  const { results, regions, successors } = op.definition.layout;
  checkInputs(op);
  checkValues(op, "result", results, op.results);
  if (regions.length + successors.length + op.regions.length + op.successors.length === 0) return;
  checkCount(op, "region", op.regions.length, regions.length, regions.at(-1)?.spec === "blocks");
  checkCount(op, "successor", op.successors.length, successors.length, successors.at(-1)?.spec === "labels");
  op.regions.forEach(({ blocks }, i) => {
    const { name, spec } = regions[Math.min(i, regions.length - 1)];
    if (spec === "region" || blocks.length === 1 || (spec === "optional-block" && blocks.length === 0))
      return;
    throw opError(op, `region '${name}' must have one block, but has ${blocks.length}`);
  });
}

export function checkInferredResults(op: Operation, view: OpView): void {
  const { spec, layout } = op.definition;
  const inferred = spec.inferResults?.(view) as FieldValues | undefined;
  if (!inferred) return;
  const { slots } = layout.results;
  if (slots.length === 1 && op.results.length === 1 && inferred[slots[0].name] === op.results[0].type) return;
  const groups = layout.results.split(op.results, op.attributes);
  slots.forEach(({ name }, i) => {
    const field = inferred[name] as Type | readonly Type[] | undefined;
    if (field === undefined) return;
    const expected = (field instanceof Type ? [field] : field).map(withoutEncoding);
    const actual = typesOf(groups[i]).map(withoutEncoding);
    if (sameTypes(expected, actual)) return;
    const [wanted, got] = [expected, actual].map((types) => types.join(", ") || "nothing");
    throw opError(op, `result '${name}' must be ${wanted}, but got ${got}`);
  });
}
