import type { Hover, MarkupContent, Position } from "vscode-languageserver";
import { bufferInfo } from "../../../interfaces/buffers.ts";
import { elementTypeOf, sourcePosition, TensorType, type Type } from "../../../ir/index.ts";
import type { InferredLayout } from "../compile/protocol.ts";
import type { Document } from "../document.ts";
import { contains, type Mention, type Name, type Span } from "../source/names.ts";
import type { Piece } from "../source/piece.ts";
import { codeBlock, describeOp, markdown } from "./markdown.ts";
import { withSigil } from "./navigation.ts";

const LONGEST_TEXT = 600;
const MOST_LAYOUTS = 3;

const shortened = (text: string): string =>
  text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}...` : text;

/** The compiler rebuilds values, so a source value's are found by their op's place, then by name or else by shape. */
function layoutsOf(document: Document, piece: Piece, name: Name, type: Type | undefined): InferredLayout[] {
  const contents = TensorType.is(type) ? type : type && bufferInfo(type);
  if (!contents || !name.owner?.name) return [];
  const { line, character } = document.rangeOf(piece, name.owner.name).start;
  const here = (document.compiled.get(piece)?.layouts ?? []).filter(({ location, element }) => {
    const position = sourcePosition(location);
    return (
      position?.line === line + 1 &&
      position.column === character + 1 &&
      element === elementTypeOf(contents.element).text
    );
  });
  const named = here.filter((it) => it.name === name.text);
  const alike = here.filter(({ shape }) => shape.join() === contents.shape.join());
  const best = [named, alike, here].find(({ length }) => length > 0) ?? [];
  return [...new Map(best.map((it) => [it.type, it])).values()].slice(0, MOST_LAYOUTS);
}

function describeValue(document: Document, piece: Piece, { name, member }: Mention): MarkupContent {
  const isGroup = name.types.length > 1;
  const shown = [...name.types.entries()].filter(([i]) => member === undefined || i === member);
  const lines = shown.map(([i, type]) => `%${name.text}${isGroup ? `#${i}` : ""}${type ? ` : ${type}` : ""}`);
  const owner = name.owner?.definition?.name;
  const isResult = (name.definition?.start ?? 0) < (name.owner?.name?.start ?? 0);
  const target = document.compiled.get(piece)?.target;
  const layouts = shown.length === 1 ? layoutsOf(document, piece, name, shown[0][1]) : [];
  return markdown(
    codeBlock(shortened(lines.join("\n"))),
    owner && name.owner?.definition?.registered
      ? `${isResult ? "A result" : "An argument"} of \`${owner}\`.`
      : undefined,
    ...layouts.flatMap(({ type, summary }) => [`On ${target}: ${summary}`, codeBlock(type)]),
  );
}

function describeName(document: Document, piece: Piece, mention: Mention): MarkupContent | undefined {
  const { sigil, text, types, owner, definition } = mention.name;
  if (sigil === "%") return describeValue(document, piece, mention);
  const meaning = sigil === "!" ? types[0] : sigil === "#" ? piece.attributeAliases.get(text) : undefined;
  if (meaning) return markdown(codeBlock(shortened(`${sigil}${text} = ${meaning}`)));
  if (!definition) return undefined;
  // A function's signature, or a block's label and arguments.
  const header = /^[\s\S]*?(?=\s*\{\s*$)|^.*/m;
  const source = piece.chunk.text;
  const written = owner
    ? header.exec(
        source.slice(owner.span.start, Math.min(owner.span.end, owner.span.start + LONGEST_TEXT)),
      )?.[0]
    : source.slice(definition.start - 1, definition.start + LONGEST_TEXT).split(/\r?\n/, 1)[0];
  return markdown(codeBlock(written ?? text));
}

export function hoverAt(document: Document, position: Position): Hover | null {
  const { piece, offset } = document.cursorAt(position);
  const { index, registry } = piece;
  const hover = (span: Span, contents: MarkupContent | undefined): Hover | null =>
    contents ? { contents, range: document.rangeOf(piece, span) } : null;
  const mention = index.mentionAt(offset);
  if (mention) return hover(withSigil(mention), describeName(document, piece, mention));
  const op = index.ops.find(({ name }) => name && contains(name, offset));
  if (op?.name && op.definition)
    return hover(op.name, op.definition.registered ? describeOp(op.definition) : undefined);
  const symbol = index.dialectSymbols.find(({ start, end }) => contains({ start: start - 1, end }, offset));
  const known = symbol && (symbol.sigil === "!" ? registry.types : registry.attributes).get(symbol.text);
  return symbol && known
    ? hover(symbol, markdown(codeBlock(symbol.sigil + symbol.text), known.summary, known.description))
    : null;
}
