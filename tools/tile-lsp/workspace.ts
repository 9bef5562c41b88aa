import { setTimeout as sleep } from "node:timers/promises";
import type { PublishDiagnosticsParams } from "vscode-languageserver";
import type { TextDocument } from "vscode-languageserver-textdocument";
import { GridOp } from "../../dialects/tile/index.ts";
import { findOp } from "../../ir/index.ts";
import { messageOf } from "../command-line/index.ts";
import { CompilerProcess } from "./compile/compiler-process.ts";
import { Document } from "./document.ts";
import type { Project } from "./project.ts";

/** Compiling waits for a pause in the typing. */
const PAUSE_MILLISECONDS = 300;

const TOP = { start: { line: 0, character: 0 }, end: { line: 0, character: 0 } };

/** The open files under one set of settings. */
export class Workspace {
  readonly #documents = new Map<string, Document>();
  readonly #checks = new Map<string, AbortController>();
  readonly #compiler: CompilerProcess;

  constructor(
    readonly project: Project,
    private readonly publish: (diagnostics: PublishDiagnosticsParams) => void,
  ) {
    this.#compiler = new CompilerProcess(project.plugins);
  }

  /** Parses each version once, when it is first asked for. */
  documentOf(source: TextDocument): Document {
    const known = this.#documents.get(source.uri);
    if (known?.version === source.version) return known;
    const document = new Document(source, this.project.registry, this.project.allowUnregistered);
    this.#documents.set(source.uri, document);
    return document;
  }

  /** Publishes the file's errors, and later what compiling it shows. A newer check ends this one. */
  async check(source: TextDocument): Promise<void> {
    const { uri } = source;
    this.forget(uri);
    const controller = new AbortController();
    this.#checks.set(uri, controller);
    const { signal } = controller;
    try {
      // Edits that have already arrived are applied first.
      await sleep(0, undefined, { signal });
      const document = this.documentOf(source);
      this.publish({ uri, version: document.version, diagnostics: document.diagnostics });
      await this.#compile(document, signal);
    } catch (error) {
      const diagnostics = [
        { range: TOP, source: "tile-lsp", message: `internal error: ${messageOf(error)}` },
      ];
      if (!signal.aborted) this.publish({ uri, version: source.version, diagnostics });
    }
  }

  async #compile(document: Document, signal: AbortSignal): Promise<void> {
    const { target } = this.project;
    if (!target) return;
    await sleep(PAUSE_MILLISECONDS, undefined, { signal });
    const { uri, version, allowUnregistered } = document;
    for (const piece of document.pieces) {
      if (!piece.module || !findOp(piece.module, (op) => GridOp.is(op))) continue;
      const compiled = await this.#compiler.compile(
        { chunk: piece.chunk, target, allowUnregistered },
        signal,
      );
      if (!compiled) return;
      document.compiled.set(piece, compiled);
      this.publish({ uri, version, diagnostics: document.diagnostics });
    }
  }

  forget(uri: string): void {
    this.#checks.get(uri)?.abort();
    this.#checks.delete(uri);
    this.#documents.delete(uri);
  }

  close(): void {
    for (const uri of this.#checks.keys()) this.forget(uri);
    this.#compiler.stop();
  }
}
