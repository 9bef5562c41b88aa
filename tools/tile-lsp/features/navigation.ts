/** Definitions, references and the outline. */
import {
  type DocumentHighlight,
  DocumentHighlightKind,
  type DocumentSymbol,
  type Location,
  type Position,
  SymbolKind,
} from "vscode-languageserver";
import { SymbolTable } from "../../../ir/index.ts";
import type { Document } from "../document.ts";
import type { Mention, Span, WrittenOp } from "../source/names.ts";

export function withSigil({ start, end, quoted }: Mention): Span {
  return { start: quoted ? start : start - 1, end };
}

function occurrencesAt(document: Document, position: Position): (Location & { readonly defines: boolean })[] {
  const { piece, offset } = document.cursorAt(position);
  const name = piece.index.mentionAt(offset)?.name;
  return (name ? piece.index.mentionsOf(name) : []).map((mention) => ({
    uri: document.uri,
    range: document.rangeOf(piece, withSigil(mention)),
    defines: mention.start === name?.definition?.start,
  }));
}

export function definitionAt(document: Document, position: Position): Location[] {
  return occurrencesAt(document, position).flatMap(({ defines, ...location }) => (defines ? [location] : []));
}

export function referencesAt(document: Document, position: Position, withDefinition: boolean): Location[] {
  return occurrencesAt(document, position).flatMap(({ defines, ...location }) =>
    withDefinition || !defines ? [location] : [],
  );
}

export function highlightsAt(document: Document, position: Position): DocumentHighlight[] {
  return occurrencesAt(document, position).map(({ range, defines }) => ({
    range,
    kind: defines ? DocumentHighlightKind.Write : DocumentHighlightKind.Read,
  }));
}

export function outlineOf(document: Document): DocumentSymbol[] {
  const outline: DocumentSymbol[] = [];
  const childrenOf = new Map<WrittenOp | undefined, DocumentSymbol[]>();
  for (const piece of document.pieces) {
    for (const { sigil, text, owner, definition } of piece.index.names) {
      if (sigil !== "@" || !owner || !definition) continue;
      const children: DocumentSymbol[] = [];
      childrenOf.set(owner, children);
      (childrenOf.get(owner.parent) ?? outline).push({
        name: `@${text}`,
        detail: owner.definition?.name,
        kind: owner.definition?.traits.has(SymbolTable) ? SymbolKind.Module : SymbolKind.Function,
        range: document.rangeOf(piece, {
          start: owner.span.start,
          end: Math.max(owner.span.end, definition.end),
        }),
        selectionRange: document.rangeOf(piece, definition),
        children,
      });
    }
  }
  return outline;
}
