import {
  LSPErrorCodes,
  type Position,
  type Range,
  ResponseError,
  type WorkspaceEdit,
} from "vscode-languageserver";
import { quoteString, symbolText } from "../../../ir/index.ts";
import type { Document } from "../document.ts";
import { isVisibleAt, type Name, type Sigil } from "../source/names.ts";

const LOCAL_NAME = /^(?:\d+|[A-Za-z_$.-][\w$.-]*)$/;
/** With a dot, it would belong to a dialect. */
const ALIAS_NAME = /^[A-Za-z_$][\w$-]*$/;

const VALID_NAMES: Readonly<Record<Sigil, RegExp>> = {
  "%": LOCAL_NAME,
  "^": LOCAL_NAME,
  "!": ALIAS_NAME,
  "#": ALIAS_NAME,
  "@": /./,
};

function refuse(reason: string): never {
  throw new ResponseError(LSPErrorCodes.RequestFailed, reason);
}

/** Values clash wherever both are in sight. All else clashes only within one region. */
function clash(a: Name, b: Name): boolean {
  return (
    a.region === b.region ||
    (a.sigil === "%" && (isVisibleAt(a, b.visibleFrom) || isVisibleAt(b, a.visibleFrom)))
  );
}

export function renameRangeAt(
  document: Document,
  position: Position,
): { range: Range; placeholder: string } | null {
  const { piece, offset } = document.cursorAt(position);
  const mention = piece.index.mentionAt(offset);
  return mention ? { range: document.rangeOf(piece, mention), placeholder: mention.name.text } : null;
}

export function renameAt(document: Document, position: Position, wanted: string): WorkspaceEdit {
  const { piece, offset } = document.cursorAt(position);
  const name =
    piece.index.mentionAt(offset)?.name ?? refuse("only values, blocks, symbols and aliases can be renamed");
  const { sigil } = name;
  const text = wanted.startsWith(sigil) ? wanted.slice(1) : wanted;
  if (!VALID_NAMES[sigil].test(text)) refuse(`'${sigil}${text}' is not a valid name`);
  const isRival = (other: Name): boolean =>
    other !== name && other.sigil === sigil && other.text === text && other.definition !== undefined;
  if (piece.index.names.some((other) => isRival(other) && clash(name, other)))
    refuse(`'${sigil}${text}' is taken`);
  const edits = piece.index.mentionsOf(name).map((mention) => ({
    range: document.rangeOf(piece, mention),
    newText: mention.quoted ? quoteString(text) : sigil === "@" ? symbolText(text).slice(1) : text,
  }));
  return { changes: { [document.uri]: edits } };
}
