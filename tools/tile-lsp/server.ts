/** Ties the protocol's messages to the features. */
import { fileURLToPath } from "node:url";
import {
  type Connection,
  type InitializeParams,
  MessageType,
  type ServerCapabilities,
  ShowMessageNotification,
  type TextDocumentIdentifier,
  TextDocumentSyncKind,
  TextDocuments,
} from "vscode-languageserver";
import { TextDocument } from "vscode-languageserver-textdocument";
import type { Document } from "./document.ts";
import { completionsAt, resolveCompletion } from "./features/completion.ts";
import { hoverAt } from "./features/hover.ts";
import { definitionAt, highlightsAt, outlineOf, referencesAt } from "./features/navigation.ts";
import { renameAt, renameRangeAt } from "./features/rename.ts";
import { fieldOf, openProject, type Session } from "./project.ts";
import { Workspace } from "./workspace.ts";

const SETTINGS_SECTION = "tile";

const capabilities: ServerCapabilities = {
  textDocumentSync: TextDocumentSyncKind.Incremental,
  definitionProvider: true,
  referencesProvider: true,
  documentHighlightProvider: true,
  documentSymbolProvider: true,
  renameProvider: { prepareProvider: true },
  hoverProvider: true,
  completionProvider: { triggerCharacters: [..."%^@!#."], resolveProvider: true },
};

function rootOf({ workspaceFolders, rootUri }: InitializeParams): string {
  const uri = workspaceFolders?.[0]?.uri ?? rootUri;
  return uri?.startsWith("file:") ? fileURLToPath(uri) : process.cwd();
}

export function serve(connection: Connection, given: Omit<Session, "root" | "trusted">): void {
  const sources = new TextDocuments(TextDocument);
  let session: Session = { ...given, root: process.cwd(), trusted: false };
  let current: Workspace | undefined;
  /** Requests wait here while plugins load. */
  let opening: Promise<Workspace>;

  const warn = (message: string): void =>
    void connection.sendNotification(ShowMessageNotification.type, {
      type: MessageType.Warning,
      message: `tile-lsp: ${message}`,
    });

  async function open(settings: unknown): Promise<Workspace> {
    const project = await openProject(settings, session, warn);
    current?.close();
    current = new Workspace(project, (diagnostics) => void connection.sendDiagnostics(diagnostics));
    for (const source of sources.all()) void current.check(source);
    return current;
  }

  connection.onInitialize((params) => {
    const options: unknown = params.initializationOptions;
    // Trust is the editor's word. A setting could not give it, since a project's files can hold settings.
    session = { ...given, root: rootOf(params), trusted: fieldOf(options, "trusted") === true };
    process.env.TILE_PLUGIN_ROOT = session.root;
    opening = open(options);
    return { capabilities, serverInfo: { name: "tile-lsp" } };
  });
  connection.onDidChangeConfiguration(({ settings }) => {
    const ours = fieldOf(settings, SETTINGS_SECTION);
    if (ours !== undefined) opening = opening.then(() => open(ours));
  });
  sources.onDidChangeContent(async ({ document }) => {
    const workspace = await opening;
    if (sources.get(document.uri)) await workspace.check(document);
  });
  sources.onDidClose(({ document: { uri } }) => {
    current?.forget(uri);
    void connection.sendDiagnostics({ uri, diagnostics: [] });
  });
  process.on("exit", () => current?.close());

  function answer<Params extends { textDocument: TextDocumentIdentifier }, Result>(
    feature: (document: Document, params: Params) => Result,
  ): (params: Params) => Promise<Result | null> {
    return async (params) => {
      const workspace = await opening;
      const source = sources.get(params.textDocument.uri);
      return source ? feature(workspace.documentOf(source), params) : null;
    };
  }

  connection.onDefinition(answer((document, { position }) => definitionAt(document, position)));
  connection.onReferences(
    answer((document, { position, context }) => referencesAt(document, position, context.includeDeclaration)),
  );
  connection.onDocumentHighlight(answer((document, { position }) => highlightsAt(document, position)));
  connection.onDocumentSymbol(answer(outlineOf));
  connection.onPrepareRename(answer((document, { position }) => renameRangeAt(document, position)));
  connection.onRenameRequest(
    answer((document, { position, newName }) => renameAt(document, position, newName)),
  );
  connection.onHover(answer((document, { position }) => hoverAt(document, position)));
  connection.onCompletion(answer((document, { position }) => completionsAt(document, position)));
  connection.onCompletionResolve(async (item) => resolveCompletion(item, (await opening).project.registry));

  sources.listen(connection);
  connection.listen();
}
