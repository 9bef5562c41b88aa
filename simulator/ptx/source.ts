import { type SimDiagnosticKind, type SimLocation, SimulatorError } from "../diagnostics.ts";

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
}

/** A place in PTX text. */
export interface Site {
  readonly file: SourceFile;
  readonly offset: number;
  readonly origin?: Origin;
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
  const originName = origin && origin.line > 0 ? file.files.get(origin.file) : undefined;
  const source = origin && originName !== undefined ? { ...origin, file: originName } : undefined;
  return { file: file.name, line, column: offset - start + 1, text, source };
}

export function failAt(site: Site, kind: SimDiagnosticKind, message: string): never {
  throw new SimulatorError(kind, message, locate(site));
}
