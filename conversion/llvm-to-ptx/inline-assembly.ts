/** Reads the constraints of `llvm.inline_asm`, and gives the `ptx.asm` that means the same. */

import * as llvm from "../../dialects/llvm/index.ts";
import { registerKind } from "../../dialects/ptx/assembly.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { placeholderFault, splitAssembly } from "../../dialects/ptx/ops/inline.ts";
import { IntegerAttr, opError, replaceWith, ScalarType, type Type, type Value } from "../../ir/index.ts";
import { defineConversion, replaceWithParts } from "../../rewrites/index.ts";

const REGISTER_OF_LETTER = new Map(
  Object.entries({ b: "pred", c: "b16", h: "b16", r: "b32", f: "b32", l: "b64", d: "b64" }),
);

function membersOf(type: Type | undefined): readonly Type[] {
  if (!type) return [];
  return llvm.StructType.is(type) ? type.members : [type];
}

const lowerAssembly = defineConversion({
  name: "lower-inline-asm",
  root: llvm.InlineAsmOp,
  rewrite({ op, inputs, result, constraints, asm_string, has_side_effects }, rewriter) {
    const refuse = (message: string): never => {
      throw opError(op, message);
    };
    const check = (letter: string, type: Type): void => {
      const kind = REGISTER_OF_LETTER.get(letter) ?? refuse(`has the unknown constraint '${letter}'`);
      if (!ScalarType.is(type) || registerKind(type) !== kind)
        refuse(`gives ${type} to the constraint '${letter}', which is a .${kind} register`);
    };
    const all = constraints.split(",").flatMap((constraint) => constraint.trim() || []);
    const outputs = membersOf(result?.type);
    const written = all.filter((constraint) => constraint.startsWith("="));
    const read = all.filter((constraint) => !/^[=~]/.test(constraint));
    if (written.length !== outputs.length || read.length !== inputs.length)
      refuse(
        `has ${outputs.length} results and ${inputs.length} inputs, but constraints for ${written.length} and ${read.length}`,
      );
    const fault = placeholderFault(asm_string, outputs.length + inputs.length);
    if (fault) refuse(fault);
    for (const [position, type] of outputs.entries()) check(written[position].replace(/^=&?/, ""), type);

    const registers: Value[] = [];
    const ties: string[] = [];
    const spellInput = (value: Value, position: number): string => {
      const constraint = read[position];
      if (constraint === "n" || constraint === "i") {
        const constant = rewriter.constant(value);
        return IntegerAttr.is(constant)
          ? String(constant.value)
          : refuse(`needs an integer constant for the constraint '${constraint}'`);
      }
      const own = `\${${outputs.length + registers.push(value) - 1}}`;
      if (!/^\d+$/.test(constraint)) {
        check(constraint, value.type);
        return own;
      }
      if (outputs[Number(constraint)] !== value.type)
        refuse(`ties ${value.type} to result ${constraint}, which it lacks or has in another type`);
      ties.push(`mov.${registerKind(value.type)} $${constraint}, ${own}; `);
      return `\${${constraint}}`;
    };
    const names = [...outputs.map((_, position) => `\${${position}}`), ...inputs.map(spellInput)];
    const body = splitAssembly(asm_string).map((piece) =>
      typeof piece === "number" ? names[piece] : piece.replaceAll("$", () => "$$"),
    );
    const stays = has_side_effects || all.includes("~{memory}");
    const fields = { text: [...ties, ...body].join(""), inputs: registers, outputs };
    const made = rewriter.create(stays ? ptx.AsmVolatileOp : ptx.AsmOp, fields).outputs;
    return result && llvm.StructType.is(result.type) ? replaceWithParts([made]) : replaceWith(made);
  },
});

const lowerExtract = defineConversion({
  name: "lower-extract-value",
  root: llvm.ExtractValueOp,
  rewrite: ({ container, position }, rewriter) =>
    replaceWith(rewriter.converted(container, container.type.members)[position[0]]),
});

export const inlineAssemblyPatterns = [lowerAssembly, lowerExtract];
