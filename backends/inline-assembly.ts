/** An instruction as LLVM's inline assembly, for the back ends that go through LLVM. */

import { type Instruction, linesOf } from "../dialects/ptx/instruction.ts";
import { type Attribute, IntegerAttr, type Operation, Pure, Value } from "../ir/index.ts";
import type { Target } from "../targets/index.ts";

export interface InlineAssembly {
  /** `$0` and up are the results, and then come the inputs. */
  readonly text: string;
  readonly inputs: readonly Value[];
  /** What the results' registers must hold beforehand: the tied operands, zeros under a guard, or anything. */
  readonly initial: readonly Value[] | "zero" | undefined;
  readonly pure: boolean;
}

export function inlineAssembly(
  op: Operation,
  instruction: Instruction,
  target: Target,
  constant: (value: Value) => Attribute | undefined,
): InlineAssembly {
  const numbers = new Map(op.results.map((result, position) => [result, position]));
  const placeholder = (value: Value): string =>
    `$${numbers.get(value) ?? numbers.set(value, numbers.size).size - 1}`;
  const lines = linesOf(op, instruction, target).map((line) =>
    line.map((piece) => {
      if (typeof piece === "string") return piece.replaceAll("$", () => "$$");
      if (piece instanceof Value) return placeholder(piece);
      const literal = constant(piece.immediate);
      return IntegerAttr.is(literal) ? String(literal.value) : placeholder(piece.immediate);
    }),
  );
  const { tied, guard } = instruction;
  return {
    text: lines.map((line) => line.join("")).join("\n"),
    inputs: [...numbers.keys()].slice(op.results.length),
    initial: tied.length > 0 ? tied : guard && op.results.length > 0 ? "zero" : undefined,
    pure: op.hasTrait(Pure),
  };
}
