import {
  type Diagnostic,
  DiagnosticError,
  type Operation,
  type Registry,
  verify,
  withDiagnosticHandler,
} from "../../../ir/index.ts";
import { type ParseOptions, parseModule } from "../../../syntax/index.ts";
import type { Chunk } from "../../tile-opt/chunks.ts";
import { matchExpectations } from "../../tile-opt/expected-diagnostics.ts";
import { IndexingParser } from "./indexing-parser.ts";
import type { SourceIndex } from "./names.ts";

/** What `work` reports or throws. */
export function diagnosticsOf(work: () => void): Diagnostic[] {
  const reported: Diagnostic[] = [];
  try {
    withDiagnosticHandler((diagnostic) => reported.push(diagnostic), work);
  } catch (error) {
    if (!(error instanceof DiagnosticError)) throw error;
    reported.push(...error.diagnostics);
  }
  return reported;
}

/** The text between two `// -----` lines, parsed and verified. */
export class Piece {
  readonly index: SourceIndex;
  /** Undefined unless it verifies. */
  readonly module: Operation | undefined;
  /** Less those that an `expected-error` comment announces. */
  readonly diagnostics: readonly Diagnostic[];
  readonly attributeAliases: IndexingParser["attributeAliases"];

  constructor(
    readonly chunk: Chunk,
    readonly registry: Registry,
    allowUnregistered: boolean,
  ) {
    const options: ParseOptions = {
      registry,
      file: chunk.file,
      firstLine: chunk.firstLine,
      allowUnregistered,
    };
    const parser = new IndexingParser(chunk.text, options);
    const module = parser.parse();
    this.index = parser.index;
    this.attributeAliases = parser.attributeAliases;
    let found = parser.errors;
    if (found.length === 0) found = diagnosticsOf(() => verify(module));
    // Expectations speak of what tile-opt reports, and it stops at the first fault of syntax.
    else if (this.#hasExpectations) found = diagnosticsOf(() => parseModule(chunk.text, options));
    this.module = found.some(({ severity }) => severity === "error") ? undefined : module;
    this.diagnostics = this.unexpected(found);
  }

  get #hasExpectations(): boolean {
    return this.chunk.text.includes("expected-");
  }

  /** An expectation that is not met is no fault here: it may be for a pass that only the test runs. */
  unexpected(diagnostics: readonly Diagnostic[]): readonly Diagnostic[] {
    return this.#hasExpectations ? matchExpectations(this.chunk, diagnostics).unexpected : diagnostics;
  }
}
