/** An editor's side of the protocol, for the benchmark and the tests of tile-lsp. */
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { pathToFileURL } from "node:url";
import {
  createMessageConnection,
  type Diagnostic,
  type MessageConnection,
  type PublishDiagnosticsParams,
  type Range,
  type ShowMessageParams,
} from "vscode-languageserver/node";

export const URI = "file:///kernel.mlir";

export class Editor {
  readonly server: ChildProcessWithoutNullStreams;
  readonly connection: MessageConnection;
  /** What the server asked to show the user. */
  readonly messages: string[] = [];
  #version = 0;
  #published: PublishDiagnosticsParams | undefined;
  #onPublish = (): void => {};

  constructor(args: readonly string[] = []) {
    this.server = spawn(process.execPath, ["dist/tile-lsp.js", "--stdio", ...args]);
    this.server.stderr.resume();
    this.connection = createMessageConnection(this.server.stdout, this.server.stdin);
    this.connection.onNotification(
      "window/showMessage",
      ({ message }: ShowMessageParams) => void this.messages.push(message),
    );
    this.connection.onNotification("textDocument/publishDiagnostics", (params: PublishDiagnosticsParams) => {
      this.#published = params;
      this.#onPublish();
    });
    this.connection.listen();
  }

  /** Opens one empty file in the current folder. */
  async start(initializationOptions: object = {}): Promise<this> {
    const rootUri = pathToFileURL(process.cwd()).href;
    await this.connection.sendRequest("initialize", {
      processId: null,
      rootUri,
      capabilities: {},
      initializationOptions,
    });
    await this.connection.sendNotification("initialized", {});
    await this.connection.sendNotification("textDocument/didOpen", {
      textDocument: { uri: URI, languageId: "mlir", version: 0, text: "" },
    });
    return this;
  }

  /** Replaces a range or the whole text, and gives the first diagnostics of the result. */
  async edit(text: string, range?: Range): Promise<Diagnostic[]> {
    const textDocument = { uri: URI, version: ++this.#version };
    await this.connection.sendNotification("textDocument/didChange", {
      textDocument,
      contentChanges: [{ text, range }],
    });
    return this.diagnostics();
  }

  /** Waits for diagnostics of the latest text that pass `test`. */
  diagnostics(test: (diagnostics: Diagnostic[]) => boolean = () => true): Promise<Diagnostic[]> {
    return new Promise((resolve) => {
      this.#onPublish = () => {
        const published = this.#published;
        if (published?.version === this.#version && test(published.diagnostics))
          resolve(published.diagnostics);
      };
      this.#onPublish();
    });
  }

  ask<Result>(feature: string, params: object = {}): Promise<Result> {
    return this.connection.sendRequest(`textDocument/${feature}`, { textDocument: { uri: URI }, ...params });
  }

  /** Gives the server's exit status. */
  async stop(): Promise<number | null> {
    const exited = once(this.server, "exit");
    await this.connection.sendRequest("shutdown");
    await this.connection.sendNotification("exit");
    const [status] = await exited;
    this.connection.dispose();
    return status;
  }
}
