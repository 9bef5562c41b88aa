/** Starts tile-lsp, and starts it again when the settings or the workspace's trust change. */
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { commands, type ExtensionContext, workspace } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

let client: LanguageClient | undefined;
let restarting: Promise<void> = Promise.resolve();

function serverCommand(given: string, root: string | undefined): string {
  if (given) return root && given.includes("/") ? resolve(root, given) : given;
  const own = root && join(root, "node_modules", ".bin", "tile-lsp");
  return own && existsSync(own) ? own : "tile-lsp";
}

async function start(): Promise<void> {
  const settings = workspace.getConfiguration("tile");
  const trusted = workspace.isTrusted;
  // Nothing that an untrusted folder holds may run, so it is neither searched nor the working directory.
  const root = trusted ? workspace.workspaceFolders?.[0]?.uri.fsPath : undefined;
  const command = serverCommand(settings.get("serverPath", ""), root);
  const initializationOptions = {
    trusted,
    target: settings.get("target"),
    plugins: settings.get("plugins"),
    allowUnregisteredDialect: settings.get("allowUnregisteredDialect"),
  };
  client = new LanguageClient(
    "tile",
    "tile-lsp",
    { command, options: { cwd: root ?? homedir() } },
    { documentSelector: [{ language: "mlir" }], initializationOptions },
  );
  // The client tells the user if it cannot start.
  await client.start().catch(() => {});
}

export async function deactivate(): Promise<void> {
  if (client?.isRunning()) await client.dispose();
  client = undefined;
}

function restart(): Promise<void> {
  restarting = restarting.then(deactivate).then(start, start);
  return restarting;
}

export function activate({ subscriptions }: ExtensionContext): Promise<void> {
  subscriptions.push(
    commands.registerCommand("tile.restartServer", restart),
    workspace.onDidGrantWorkspaceTrust(restart),
    workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("tile") && restart()),
  );
  return restart();
}
