import { Console } from "node:console";
import { Option } from "commander";
import { createConnection } from "vscode-languageserver/node";
import { targetNames } from "../../targets/index.ts";
import { commandLine, ExitStatus, runMain } from "../command-line/index.ts";
import { addPluginFlags, type PluginFlags } from "../command-line/plugins.ts";
import { serve } from "./server.ts";

interface Flags extends PluginFlags {
  readonly target?: string;
  readonly allowUnregisteredDialect?: boolean;
}

runMain("tile-lsp", (args) => {
  const command = commandLine(
    "tile-lsp",
    "A language server for IR files, which an editor runs and talks to over standard input and output.",
  )
    .addOption(
      new Option("--target <chip>", "show layouts and the schedule's findings for this GPU").choices(
        targetNames,
      ),
    )
    .option("--allow-unregistered-dialect", "accept ops, types and attributes of unknown dialects")
    // Editors add these two by themselves.
    .addOption(new Option("--stdio").hideHelp())
    .addOption(new Option("--clientProcessId <id>").hideHelp());
  const flags = addPluginFlags(command).parse(args, { from: "user" }).opts<Flags>();
  // Standard output carries the protocol, and a plugin may log.
  globalThis.console = new Console(process.stderr);
  serve(createConnection(process.stdin, process.stdout), {
    plugins: [...(flags.loadDialectPlugin ?? []), ...(flags.loadPassPlugin ?? [])],
    target: flags.target,
    allowUnregistered: flags.allowUnregisteredDialect ?? false,
  });
  return ExitStatus.success;
});
