/** One record per family of instructions gives its op, syntax, PTX text and demands on the chip. */

import {
  type AttributeSpec,
  attr,
  bitWidth,
  type Decoded,
  defineInterface,
  defineOp,
  exactly,
  type Fields,
  i1,
  i32,
  i64,
  type OpDefinition,
  type OperandSpec,
  type Operation,
  type OpHooks,
  opError,
  optional,
  Pure,
  type ResultSpec,
  type ResultTypes,
  ScalarType,
  type Specs,
  type TypeConstraint,
  typeConstraint,
  type Value,
  type VerifyContext,
  type View,
} from "../../ir/index.ts";
import { type Feature, type Target, targetNames, targets } from "../../targets/index.ts";
import type { Scope, Statement } from "./assembly.ts";

/** A feature, or the lowest compute capability. */
export type Requirement = Feature | number;

/** Results are in flight from an instruction that `starts` them until one that `ends` them, and cannot be copied. */
export type Flight = "starts" | "ends";

export interface Instruction {
  /** The text without its guard. A form that must be legalized first has none. */
  spell(target: Target): Statement | Scope | undefined;
  readonly requires: Requirement | undefined;
  readonly guard: Value | undefined;
  /** Operand i lives in the same register as result i. */
  readonly tied: readonly Value[];
  /** Operands whose registers are still being read when the instruction has been issued. */
  readonly heldAfterIssue: readonly Value[];
  readonly flight: Flight | undefined;
}

export const InstructionInterface = defineInterface<Instruction>("Instruction");

interface Family<V> {
  /** Without the dialect. */
  readonly name: string;
  readonly summary: string;
  /**
   * `pure` may be merged, moved and dropped. `read` keeps its order with writes. By default an
   * instruction stays where it is, as those that a warp executes together must.
   */
  readonly effect?: "pure" | "read";
  readonly flight?: Flight;
  spell(view: V, target: Target): Statement | Scope | undefined;
  requires?(view: V): Requirement | undefined;
  tied?(view: V): readonly Value[];
  heldAfterIssue?(view: V): readonly Value[];
}

type None = Record<never, never>;
type Hooks<V> = Pick<OpHooks<V, object>, "verify" | "fold" | "canonicalize">;

/** `[%address + 16] operand(%a) attribute(1) flag if %guard : result types`; optional parts in any order. */
function formatOf(operands: Specs<OperandSpec>, attributes: Specs<AttributeSpec>, types: boolean): string {
  const addressed = "address" in operands && "offset" in attributes;
  const required = addressed ? ["`[` $address (`+` $offset^)? `]`"] : [];
  const omittable: string[] = [];
  for (const [name, spec] of Object.entries({ ...operands, ...attributes })) {
    if (addressed && (name === "address" || name === "offset")) continue;
    if (name === "guard") omittable.push("(`if` $guard^)?");
    else if ("fallback" in spec && spec.fallback === false) omittable.push(`($${name}^)?`);
    else if ("omittable" in spec ? spec.omittable : "arity" in spec) {
      omittable.push(`(\`${name}\` \`(\` $${name}^ \`)\`)?`);
    } else required.push(`\`${name}\` \`(\` $${name} \`)\``);
  }
  return [...required, ...omittable, "attr-dict", ...(types ? ["`:` type(results)"] : [])].join(" ");
}

export function defineInstruction<
  O extends Specs<OperandSpec> = None,
  A extends Specs<AttributeSpec> = None,
  R extends Specs<ResultSpec> = None,
  Inferred extends keyof R = never,
>(
  family: {
    readonly operands?: O;
    readonly attributes?: A;
    readonly results?: R;
    inferResults?(inputs: NoInfer<Decoded<O & A>>): Record<Inferred, unknown> & NoInfer<ResultTypes<R>>;
  } & NoInfer<Family<View<O & A & R>> & Hooks<View<O & A & R>>>,
): OpDefinition<View<O & A & R & None>, Fields<O & A & None, R, Inferred>> {
  const { operands = {}, attributes = {}, effect } = family;
  const definition = defineOp<O, A, R, None, None, Inferred>({
    ...family,
    name: `ptx.${family.name}`,
    traits: effect === "pure" ? [Pure] : [],
    effects: effect === "read" ? (view) => accessOfLoad(view.op) : undefined,
    format: formatOf(operands, attributes, family.results !== undefined && !family.tied),
  });
  InstructionInterface.attach(definition, (view) => ({
    spell: (target) => family.spell(view, target),
    requires: family.requires?.(view),
    guard: guardOf(view),
    flight: family.flight,
    tied: family.tied?.(view) ?? [],
    heldAfterIssue: family.heldAfterIssue?.(view) ?? [],
  }));
  return definition;
}

function guardOf(view: { readonly op: Operation; readonly guard?: Value }): Value | undefined {
  return view.guard;
}

/** A load that is ordered with other threads acts as a write too, so it is never merged or dropped. */
function accessOfLoad(op: Operation): { kind: "read" | "write" }[] {
  return op.attributes.order ? [{ kind: "read" }, { kind: "write" }] : [{ kind: "read" }];
}

export function meets(target: Target, requirement: Requirement | undefined): boolean {
  if (typeof requirement === "number") return target.computeCapability >= requirement;
  return requirement === undefined || target.features.has(requirement);
}

/** Throws a located error if the chip lacks what the op needs. */
export function requireSupport(op: Operation, target: Target, requirement: Requirement | undefined): void {
  if (meets(target, requirement)) return;
  const able = targetNames.filter((name) => meets(targets[name], requirement)).join(", ");
  const needed = typeof requirement === "number" ? `compute capability ${requirement / 10}` : requirement;
  throw opError(op, `needs ${needed}, which ${target.name} lacks; targets that have it: ${able}`);
}

/** The complete lines of an instruction. Under a false guard it does nothing, so its results must be cleared first. */
export function linesOf(op: Operation, instruction: Instruction, target: Target): readonly Statement[] {
  requireSupport(op, target, instruction.requires);
  const text = instruction.spell(target);
  if (!text) throw opError(op, "has no PTX form here; run llvm-legalize-for-ptx first");
  const { guard } = instruction;
  if (!guard) return "lines" in text ? [["{"], ...text.lines, ["}"]] : [[...text, ";"]];
  if (!("lines" in text)) return [["@", guard, " ", ...text, ";"]];
  return [["{"], ["@!", guard, " bra SKIP;"], ...text.lines, ["SKIP:"], ["}"]];
}

export const I1 = exactly(i1);
export const I32 = exactly(i32);
export const I64 = exactly(i64);

export function scalarOfWidth(...widths: readonly number[]): TypeConstraint {
  return typeConstraint(
    `an integer or float of ${widths.join(" or ")} bits`,
    (type) => ScalarType.is(type) && widths.includes(bitWidth(type)),
  );
}

export const Word = scalarOfWidth(32);
export const guard = optional(I1);
/** Added to an address by the instruction itself. */
export const offset = attr.int.default(0);

export function checkCount(
  context: VerifyContext,
  name: string,
  count: number,
  allowed: readonly number[],
): void {
  if (!allowed.includes(count)) context.error(`needs ${allowed.join(" or ")} ${name}, but has ${count}`);
}

export function checkTypes(
  context: VerifyContext,
  name: string,
  values: readonly Value[],
  type: TypeConstraint,
): void {
  const wrong = values.find((value) => !type.is(value.type));
  if (wrong) context.error(`needs ${name} to be ${type.summary}, but got ${wrong.type}`);
}

export function checkRange(
  context: VerifyContext,
  name: string,
  value: number,
  low: number,
  high: number,
): void {
  if (value < low || value > high) context.error(`needs ${name} from ${low} to ${high}, but got ${value}`);
}
