/** One version of an open file, and the way between the protocol's positions and those of its pieces. */
import {
  DiagnosticSeverity,
  type Diagnostic as EditorDiagnostic,
  type Position,
  type Range,
} from "vscode-languageserver";
import { TextDocument } from "vscode-languageserver-textdocument";
import {
  type Diagnostic,
  type Location,
  type Registry,
  type Severity,
  sourcePosition,
} from "../../ir/index.ts";
import { withLineFeeds } from "../command-line/index.ts";
import { SPLIT_MARKER, splitChunks } from "../tile-opt/chunks.ts";
import type { Compiled } from "./compile/protocol.ts";
import type { Span } from "./source/names.ts";
import { Piece } from "./source/piece.ts";

export interface Cursor {
  readonly piece: Piece;
  readonly offset: number;
}

const SEVERITIES: Readonly<Record<Severity, DiagnosticSeverity>> = {
  error: DiagnosticSeverity.Error,
  warning: DiagnosticSeverity.Warning,
  remark: DiagnosticSeverity.Information,
};

const TOKEN = /[%^@!#]?[\w$.]+|"[^"\n]*"|\S?/y;
const TEST_OF_UNREGISTERED_OPS = /RUN:.*-allow-unregistered-dialect/;

export class Document {
  readonly uri: string;
  readonly version: number;
  readonly pieces: readonly Piece[];
  readonly allowUnregistered: boolean;
  /** What compiling each piece for the target showed. It arrives some time after the edit. */
  readonly compiled = new Map<Piece, Compiled>();
  /** A copy, since the connection edits its own in place. */
  readonly #text: TextDocument;

  constructor(source: TextDocument, registry: Registry, allowUnregistered: boolean) {
    // The editor counts a byte order mark as a character, and the parser's columns do not.
    const text = withLineFeeds(source.getText()).replace(/^\uFEFF/, " ");
    this.uri = source.uri;
    this.version = source.version;
    this.#text = TextDocument.create(source.uri, source.languageId, source.version, text);
    this.allowUnregistered = allowUnregistered || TEST_OF_UNREGISTERED_OPS.test(text);
    this.pieces = splitChunks(source.uri, text, SPLIT_MARKER).map(
      (chunk) => new Piece(chunk, registry, this.allowUnregistered),
    );
  }

  #startOf({ chunk }: Piece): number {
    return this.#text.offsetAt({ line: chunk.firstLine - 1, character: 0 });
  }

  cursorAt(position: Position): Cursor {
    const piece = this.pieces.findLast(({ chunk }) => chunk.firstLine <= position.line + 1) ?? this.pieces[0];
    const offset = this.#text.offsetAt(position) - this.#startOf(piece);
    return { piece, offset: Math.min(offset, piece.chunk.text.length) };
  }

  rangeOf(piece: Piece, { start, end }: Span): Range {
    const base = this.#startOf(piece);
    return { start: this.#text.positionAt(base + start), end: this.#text.positionAt(base + end) };
  }

  /** The token at a location. What has no place in the text is shown at the top of its piece. */
  #rangeAt(piece: Piece, location: Location): Range {
    const { line = 0, column = 0 } = sourcePosition(location) ?? {};
    const position = { line: Math.max(line, piece.chunk.firstLine) - 1, character: Math.max(column, 1) - 1 };
    const start = this.#text.offsetAt(position);
    TOKEN.lastIndex = start;
    const length = TOKEN.exec(this.#text.getText())?.[0].length ?? 0;
    return { start: this.#text.positionAt(start), end: this.#text.positionAt(start + length) };
  }

  #forEditor(piece: Piece, { severity, location, message, notes }: Diagnostic): EditorDiagnostic {
    const relatedInformation = notes.map((note) => ({
      location: {
        uri: this.uri,
        range: this.#rangeAt(piece, sourcePosition(note.location) ? note.location : location),
      },
      message: note.message,
    }));
    const range = this.#rangeAt(piece, location);
    return { range, severity: SEVERITIES[severity], source: "tile-opt", message, relatedInformation };
  }

  get diagnostics(): EditorDiagnostic[] {
    const all = this.pieces.flatMap((piece): EditorDiagnostic[] => {
      const { diagnostics = [], findings = [] } = this.compiled.get(piece) ?? {};
      return [
        ...[...piece.diagnostics, ...piece.unexpected(diagnostics)].map((it) => this.#forEditor(piece, it)),
        ...findings.map(({ location, isStall, text }) => ({
          range: this.#rangeAt(piece, location),
          severity: isStall ? DiagnosticSeverity.Information : DiagnosticSeverity.Hint,
          source: "schedule",
          message: text,
        })),
      ];
    });
    // A stall may repeat a remark, and each open region misses its brace at the same place.
    const seen = new Set<string>();
    return all.filter(({ range, message }) => {
      const key = JSON.stringify([range, message]);
      return !seen.has(key) && seen.add(key);
    });
  }
}
