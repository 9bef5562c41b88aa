/** What may come next is told from the line before the cursor, which seldom parses. */
import { type CompletionItem, CompletionItemKind, type Position } from "vscode-languageserver";
import { type OpDefinition, type Registry, symbolText } from "../../../ir/index.ts";
import { type Element, formatOf } from "../../../syntax/format.ts";
import { BUILTIN_TYPE_NAMES } from "../../../syntax/type-syntax.ts";
import type { Cursor, Document } from "../document.ts";
import { isVisibleAt, type Name } from "../source/names.ts";
import { describeOp } from "./markdown.ts";

const LONGEST_LINE = 1000;
const COMMENT_OR_STRING = /\/\/.*|"(?:[^"\\]|\\.)*"?/g;
const UNFINISHED_WORD = /[%^@!#]?[\w$.-]*$/;
const BEFORE_OP_NAME = /^\s*(?:%[\w$.:,%\s-]+=\s*)?$/;
const BEFORE_TYPE = /(?::|->|\bto)[\s(]*$|<$/;
const SHAPE = /^(?:\d*x)+/;

const KINDS = {
  "%": CompletionItemKind.Variable,
  "^": CompletionItemKind.Reference,
  "@": CompletionItemKind.Function,
  "!": CompletionItemKind.TypeParameter,
  "#": CompletionItemKind.Constant,
};

function itemsOfName({ sigil, text, types }: Name): CompletionItem[] {
  const label = sigil === "@" ? symbolText(text) : sigil + text;
  if (types.length <= 1) return [{ label, kind: KINDS[sigil], detail: types[0]?.text }];
  return types.map((type, i) => ({ label: `${label}#${i}`, kind: KINDS[sigil], detail: type?.text }));
}

function nameItems({ piece, offset }: Cursor, sigil: string): CompletionItem[] {
  const visible = piece.index.names.filter(
    (name) => name.sigil === sigil && name.definition && isVisibleAt(name, offset),
  );
  // The nearest definitions come first.
  const items = visible.reverse().flatMap(itemsOfName);
  const definitions = sigil === "!" ? piece.registry.types : sigil === "#" ? piece.registry.attributes : [];
  for (const [name, { summary }] of definitions)
    items.push({ label: sigil + name, kind: CompletionItemKind.Class, detail: summary });
  return items.map((item, rank) => ({ ...item, sortText: String(rank).padStart(6, "0") }));
}

function opItems({ piece, offset }: Cursor): CompletionItem[] {
  const around = piece.index.opAround(offset);
  const isOnThisLine = around && !piece.chunk.text.slice(around.span.start, offset).includes("\n");
  const parent = isOnThisLine ? around.parent : around;
  const prefix = `${parent ? parent.definition?.spec.defaultDialect : "builtin"}.`;
  return [...piece.registry.operations.values()].flatMap(({ name, spec }) =>
    [name, ...(name.startsWith(prefix) ? [name.slice(prefix.length)] : [])].map((label) => ({
      label,
      kind: CompletionItemKind.Method,
      detail: spec.summary,
      data: name,
    })),
  );
}

function wordsOf(element: Element): string[] {
  if (element.kind === "group") return element.elements.flatMap(wordsOf);
  if (element.kind === "clauses") return element.clauses.flatMap(wordsOf);
  if (element.kind === "flag") return element.silent ? [] : [element.name];
  return element.kind === "literal" && !element.spacing.isPunctuation ? [element.text] : [];
}

function keywordItems(definition: OpDefinition | undefined): CompletionItem[] {
  const format = definition && formatOf(definition);
  const words = [
    ...(format?.elements.flatMap(wordsOf) ?? []),
    ...(format?.unplaced.map(({ name }) => name) ?? []),
  ];
  return [...new Set(words)].map((label) => ({ label, kind: CompletionItemKind.Keyword }));
}

export function completionsAt(document: Document, position: Position): CompletionItem[] {
  const cursor = document.cursorAt(position);
  const { piece, offset } = cursor;
  const recent = piece.chunk.text.slice(Math.max(0, offset - LONGEST_LINE), offset);
  const line = recent.slice(recent.lastIndexOf("\n") + 1);
  const last = [...line.matchAll(COMMENT_OR_STRING)].at(-1);
  if (last && last.index + last[0].length === line.length) return [];

  const written = UNFINISHED_WORD.exec(line)?.[0] ?? "";
  const before = line.slice(0, line.length - written.length);
  const isElementType = /[<?]$/.test(before) && SHAPE.test(written);
  const word = isElementType ? written.replace(SHAPE, "") : written;
  const types = BUILTIN_TYPE_NAMES.map((label) => ({ label, kind: CompletionItemKind.Class }));
  const choose = (): CompletionItem[] => {
    if (word[0] in KINDS) return nameItems(cursor, word[0]);
    if (BEFORE_OP_NAME.test(before)) return opItems(cursor);
    if (isElementType || BEFORE_TYPE.test(before)) return types;
    return keywordItems(piece.index.opAround(offset - line.length + before.trimEnd().length)?.definition);
  };
  // Editors disagree on whether sigils and dots are part of a word, so each item says what it replaces.
  const range = document.rangeOf(piece, { start: offset - word.length, end: offset });
  return choose().map((item) => ({ ...item, textEdit: { range, newText: item.label } }));
}

/** Adds the documentation, which is too long to send for every op. */
export function resolveCompletion(item: CompletionItem, registry: Registry): CompletionItem {
  const definition = registry.operations.get(item.data);
  return definition ? { ...item, documentation: describeOp(definition) } : item;
}
