/** PTX that the user wrote, as CUDA's `asm` and `asm volatile` take it. */

import { attr, ScalarType, type Value, variadic } from "../../../ir/index.ts";
import { asm, registerKind, type Scope } from "../assembly.ts";
import { defineInstruction } from "../instruction.ts";

/** `$1` or `${1}` is a value, `$$` a dollar sign. Anything else after a `$` is caught whole, to be refused. */
const PLACEHOLDER = /(\$\$|\$\d+|\$\{[^}]*\}|\$)/;

/** The text between placeholders, and their numbers. One that is malformed is NaN. */
export function splitAssembly(text: string): (string | number)[] {
  return text.split(PLACEHOLDER).map((piece, position) => {
    if (position % 2 === 0) return piece;
    if (piece === "$$") return "$";
    // The text gets a scope of its own, so its labels need no unique suffix.
    if (/^\$\{:uid\}$/.test(piece)) return "";
    return Number(/^\$\{?(\d+)\}?$/.exec(piece)?.[1]);
  });
}

/** Why a text cannot be filled with `count` values, if it cannot. */
export function placeholderFault(text: string, count: number): string | undefined {
  const wrong = splitAssembly(text).find((piece) => typeof piece === "number" && !(piece < count));
  if (wrong === undefined) return undefined;
  return Number.isNaN(wrong)
    ? "has a '$' that names no value; write '$$' for a dollar sign"
    : `names $${wrong}, but has ${count} results and inputs`;
}

function spell(text: string, outputs: readonly Value[], inputs: readonly Value[]): Scope {
  // A result may share its register with an input that a later statement of the text still reads.
  const staged = /;[^;]*;/.test(text) ? outputs : [];
  const scratch = (position: number): string => `asm_result${position}`;
  const values = [...outputs.map((value, i) => (i < staged.length ? scratch(i) : value)), ...inputs];
  return {
    lines: [
      ...staged.map(({ type }, i) => asm`.reg .${registerKind(type)} ${scratch(i)};`),
      splitAssembly(text).map((piece) => (typeof piece === "number" ? values[piece] : piece)),
      ...staged.map((value, i) => asm`mov.${registerKind(value.type)} ${value}, ${scratch(i)};`),
    ],
  };
}

function defineAssembly(name: string, summary: string, effect?: "pure") {
  return defineInstruction({
    name,
    summary,
    effect,
    operands: { inputs: variadic(ScalarType) },
    attributes: { text: attr.string },
    results: { outputs: variadic(ScalarType) },
    verify({ text, inputs, outputs }, context) {
      const fault = placeholderFault(text, inputs.length + outputs.length);
      if (fault) context.error(fault);
    },
    spell: ({ text, inputs, outputs }) => spell(text, outputs, inputs),
  });
}

export const AsmOp = defineAssembly(
  "asm",
  "PTX text that only computes its results. `$0` and up are the results, and then come the inputs.",
  "pure",
);

export const AsmVolatileOp = defineAssembly(
  "asm_volatile",
  "Like `ptx.asm`, for text that touches memory or other threads: it is never moved, merged or dropped.",
);
