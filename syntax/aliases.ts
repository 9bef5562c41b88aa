import { attributeAliasStems } from "../ir/index.ts";
import { endOfBrackets } from "./strings.ts";

const STRING_OR_ATTRIBUTE = /"(?:[^"\\]|\\.)*"|#([\w$.]+)(?=<)/g;

/**
 * Replaces the attributes that ask for an alias in printed IR. This works on the text, because types
 * and attributes are printed from their interned spelling. Each definition is one line.
 */
export function introduceAliases(text: string): { definitions: string[]; body: string } {
  if (![...attributeAliasStems.keys()].some((name) => text.includes(`#${name}<`)))
    return { definitions: [], body: text };
  const aliases = new Map<string, string>();
  const counts = new Map<string, number>();
  const pieces: string[] = [];
  let copied = 0;
  for (const { 0: head, 1: name, index } of text.matchAll(STRING_OR_ATTRIBUTE)) {
    const stem = index >= copied ? attributeAliasStems.get(name) : undefined;
    const end = stem && endOfBrackets(text, index + head.length);
    if (!stem || !end) continue;
    const spelling = text.slice(index, end);
    let alias = aliases.get(spelling);
    if (!alias) {
      const count = counts.get(stem) ?? 0;
      counts.set(stem, count + 1);
      alias = `#${stem}${count || ""}`;
      aliases.set(spelling, alias);
    }
    pieces.push(text.slice(copied, index), alias);
    copied = end;
  }
  const definitions = Array.from(aliases, ([spelling, alias]) => `${alias} = ${spelling}\n`);
  return { definitions, body: pieces.join("") + text.slice(copied) };
}
