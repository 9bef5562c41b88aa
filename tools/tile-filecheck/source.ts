/** A check file or an input, normalised as FileCheck sees it. */
export class Source {
  readonly text: string;

  constructor(
    readonly name: string,
    raw: string,
    strictWhitespace: boolean,
  ) {
    const text = raw.replaceAll("\r\n", "\n");
    this.text = strictWhitespace ? text : text.replace(/[ \t]+/g, " ");
  }

  lineOf(offset: number): number {
    return countNewlines(this.text.slice(0, offset)) + 1;
  }

  /** `name:line:col: severity: message`, with the line and a caret. */
  describe(offset: number, severity: "error" | "note", message: string): string {
    const start = this.text.slice(0, offset).lastIndexOf("\n") + 1;
    const line = this.text.slice(start, endOfLine(this.text, offset));
    const column = offset - start;
    const header = `${this.name}:${this.lineOf(offset)}:${column + 1}: ${severity}: ${message}`;
    return `${header}\n${line}\n${" ".repeat(column)}^\n`;
  }
}

export function countNewlines(text: string): number {
  return text.split("\n").length - 1;
}

export function endOfLine(text: string, offset: number): number {
  const end = text.indexOf("\n", offset);
  return end < 0 ? text.length : end;
}

/** A malformed directive. The parser of the check file adds the location. */
export class PatternSyntaxError extends Error {}

/** A pattern whose variables cannot be filled in at this point of the match. */
export class SubstitutionError extends Error {}
