import { Option } from "commander";
import { displayName, readTextBytes, withLineFeeds } from "../command-line/files.ts";
import {
  collect,
  collectList,
  commandLine,
  positiveInteger,
  runMain,
  withDoubleDashes,
} from "../command-line/main.ts";
import { defaultOptions, type FileCheckOptions, fileCheck, type NamedText } from "./filecheck.ts";

interface Flags extends Partial<FileCheckOptions> {
  readonly inputFile: string;
  readonly checkPrefix?: string[];
  readonly checkPrefixes?: string[];
  readonly D?: string[];
  readonly allowDeprecatedDagOverlap?: boolean;
}

/** A tool's output may hold any bytes, so nothing is refused here. */
function read(path: string): NamedText {
  return { name: displayName(path), text: new TextDecoder().decode(readTextBytes(path)) };
}

runMain("tile-filecheck", (args) => {
  const command = commandLine(
    "tile-filecheck",
    "Checks standard input against the directives of a file, as LLVM's FileCheck does.",
  )
    .argument("<check-file>")
    .option("--input-file <file>", "check this file", "-")
    .option("--check-prefix <prefix>", "use this prefix instead of CHECK; may be repeated", collectList)
    .option("--check-prefixes <prefixes>", "the same, separated by commas", collectList)
    .option(
      "--comment-prefixes <prefixes>",
      "prefixes that start a comment, instead of COM and RUN",
      collectList,
    )
    .option("--implicit-check-not <pattern>", "forbid this between all other matches", collect)
    .option("-D <definition>", "define NAME=text or #NAME=expression", collect)
    .option("--match-full-lines", "positive patterns must cover a whole line")
    .option("--strict-whitespace", "do not treat all runs of spaces and tabs as equal")
    .option("--ignore-case", "match letters in either case")
    .option("--enable-var-scope", "forget variables at each label, except those named with $")
    .option("--allow-empty", "accept an empty input")
    .option("--allow-unused-prefixes", "accept prefixes that no directive uses")
    .option("--allow-deprecated-dag-overlap", "let DAG matches overlap")
    .addOption(
      new Option("--dump-input <when>", "show the input (default: fail)").choices([
        "always",
        "fail",
        "never",
      ]),
    )
    .option("--dump-input-context <lines>", "lines shown around a failure (default: 5)", positiveInteger)
    .option("-v", "accepted for compatibility");
  command.parse(
    withDoubleDashes(args, (name) => name !== "vv"),
    { from: "user" },
  );
  const flags = command.opts<Flags>();
  const checks = read(command.processedArgs[0]);
  const { status, messages } = fileCheck(
    { ...checks, text: withLineFeeds(checks.text) },
    read(flags.inputFile),
    {
      ...flags,
      prefixes: [...(flags.checkPrefix ?? []), ...(flags.checkPrefixes ?? [])],
      definitions: flags.D ?? defaultOptions.definitions,
      allowDagOverlap: flags.allowDeprecatedDagOverlap ?? false,
    },
  );
  process.stderr.write(messages);
  return status;
});
