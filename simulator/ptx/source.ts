import {
  type SimDiagnosticKind,
  type SimLocation,
  SimulatorError,
  type SourcePosition,
} from "../diagnostics.ts";

export interface SourceFile {
  readonly name: string;
  readonly text: string;
  /** The names given by `.file`. */
  readonly files: Map<number, string>;
}

/** The operands of a `.loc`. */
export interface Origin {
  readonly file: number;
  readonly line: number;
  readonly column: number;
  readonly inlinedAt?: Origin;
}

/** A place in PTX text. */
export interface Site {
  readonly file: SourceFile;
  readonly offset: number;
  readonly origin?: Origin;
}

const LIBRARY_FILE = /[\\/](include|site-packages|dist-packages)[\\/]/;

/** The innermost line that is not in a header or an installed package, or else all of the calls, outermost first. */
export function sourceLines({ file, origin }: Site): SourcePosition[] {
  const calls: SourcePosition[] = [];
  for (let at = origin; at; at = at.inlinedAt) {
    const name = file.files.get(at.file);
    if (name === undefined || at.line === 0) continue;
    const position = { file: name, line: at.line, column: at.column };
    if (!LIBRARY_FILE.test(name)) return [position];
    calls.unshift(position);
  }
  return calls;
}

export function locate({ file, offset, origin }: Site): SimLocation {
  let line = 1;
  let start = 0;
  let end = file.text.indexOf("\n");
  for (; end >= 0 && end < offset; end = file.text.indexOf("\n", start)) {
    line++;
    start = end + 1;
  }
  const text = file.text.slice(start, end < 0 ? undefined : end).trimEnd();
  const [source, ...inlined] = sourceLines({ file, offset, origin });
  return {
    file: file.name,
    line,
    column: offset - start + 1,
    text,
    source,
    ...(inlined.length > 0 && { inlined }),
  };
}

export function failAt(site: Site, kind: SimDiagnosticKind, message: string): never {
  throw new SimulatorError(kind, message, locate(site));
}
