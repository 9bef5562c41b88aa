import { type MarkupContent, MarkupKind } from "vscode-languageserver";
import type { OpDefinition } from "../../../ir/index.ts";

/** The fence is longer than any in the text, which may be the user's. */
export function codeBlock(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}mlir\n${text}\n${fence}`;
}

export function markdown(...paragraphs: readonly (string | undefined)[]): MarkupContent {
  return { kind: MarkupKind.Markdown, value: paragraphs.filter(Boolean).join("\n\n") };
}

export function describeOp({ name, spec, layout }: OpDefinition): MarkupContent {
  const fields = [
    ...layout.operands.slots.map(
      (slot) =>
        `- operand \`${slot.name}\`: ${(slot.arity === "composite" ? slot.codec : slot.constraint).summary}`,
    ),
    ...layout.attributes.map((slot) => `- attribute \`${slot.name}\`: ${slot.spec.codec.summary}`),
    ...layout.results.slots.flatMap((slot) =>
      slot.arity === "composite" ? [] : `- result \`${slot.name}\`: ${slot.constraint.summary}`,
    ),
  ];
  return markdown(
    codeBlock(`${name} ${spec.format ?? ""}`.trim()),
    spec.summary,
    spec.description,
    fields.join("\n").replaceAll("<", "\\<"),
  );
}
