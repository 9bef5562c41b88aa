import { ExitStatus } from "../../pass-manager/errors.ts";
import { CheckFileError, type Directive, located, parseCheckFile, type SyntaxOptions } from "./directives.ts";
import { Matcher, type MatchOptions } from "./matcher.ts";
import { parseNumericBlock } from "./numeric.ts";
import { type Declarations, parsePattern, type Variables } from "./pattern.ts";
import { dumpInput, formatFailure } from "./report.ts";
import { PatternSyntaxError, Source, SubstitutionError } from "./source.ts";

export interface FileCheckOptions extends SyntaxOptions, MatchOptions {
  readonly implicitCheckNot: readonly string[];
  /** `NAME=text` or `#NAME=expression`. */
  readonly definitions: readonly string[];
  readonly allowEmpty: boolean;
  readonly allowUnusedPrefixes: boolean;
  readonly dumpInput: "always" | "fail" | "never";
  readonly dumpInputContext: number;
}

export const defaultOptions: FileCheckOptions = {
  prefixes: [],
  commentPrefixes: ["COM", "RUN"],
  matchFullLines: false,
  strictWhitespace: false,
  ignoreCase: false,
  enableVarScope: false,
  allowDagOverlap: false,
  implicitCheckNot: [],
  definitions: [],
  allowEmpty: false,
  allowUnusedPrefixes: false,
  dumpInput: "fail",
  dumpInputContext: 5,
};

export interface NamedText {
  readonly name: string;
  readonly text: string;
}

export interface FileCheckResult {
  /** 0 for a match, 1 for a mismatch, 2 for checks that cannot be run. */
  readonly status: number;
  readonly messages: string;
}

function refuse(message: string): never {
  throw new CheckFileError(`error: ${message}\n`);
}

function validatePrefixes(prefixes: readonly string[]): void {
  prefixes.forEach((prefix, index) => {
    if (!/^[\w-]+$/.test(prefix)) refuse(`prefix '${prefix}' must consist of letters, digits, '-' and '_'`);
    if (prefixes.indexOf(prefix) !== index) refuse(`prefix '${prefix}' is given twice`);
  });
}

function define(definition: string, declared: Declarations, variables: Variables): void {
  const [, name = "", value] = /^([^=]*)=(.*)$/s.exec(definition) ?? [];
  if (value === undefined) throw new PatternSyntaxError("missing equal sign in global definition");
  if (/^\$?[A-Za-z_]\w*$/.test(name)) {
    declared.strings.add(name);
    variables.strings.set(name, value);
    return;
  }
  const block = name.startsWith("#")
    ? parseNumericBlock(`${name.slice(1)}:${value}`, 0, declared.numbers)
    : undefined;
  if (!block?.defines || !block.expression) throw new PatternSyntaxError("invalid variable definition");
  try {
    variables.numbers.set(block.defines, block.expression(variables.numbers));
  } catch (error) {
    throw error instanceof SubstitutionError ? new PatternSyntaxError(error.message) : error;
  }
}

function commandLineText(text: string): Source {
  return new Source("command line", text, true);
}

function implicitNot(pattern: string, declared: Declarations): Directive {
  const source = commandLineText(pattern);
  const pieces = located(source, 0, () => parsePattern(pattern.trimEnd(), 0, declared));
  if (pieces.length === 0) refuse("--implicit-check-not needs a pattern");
  return { kind: "NOT", name: "IMPLICIT-CHECK-NOT", count: 1, pieces, source, offset: 0 };
}

function check(checks: NamedText, inputText: NamedText, options: FileCheckOptions): FileCheckResult {
  const prefixes = options.prefixes.length > 0 ? options.prefixes : ["CHECK"];
  validatePrefixes([...prefixes, ...options.commentPrefixes]);
  const declared: Declarations = { strings: new Set(), numbers: new Map() };
  const variables: Variables = { strings: new Map(), numbers: new Map() };
  for (const definition of options.definitions) {
    located(commandLineText(definition), 0, () => define(definition, declared, variables));
  }
  const implicitNots = options.implicitCheckNot.map((pattern) => implicitNot(pattern, declared));
  const checkSource = new Source(checks.name, checks.text, options.strictWhitespace);
  const { directives, usedPrefixes } = parseCheckFile(checkSource, { ...options, prefixes }, declared);

  const unused = prefixes.filter((prefix) => !usedPrefixes.has(prefix));
  const onlyImplicit = implicitNots.length > 0 && options.prefixes.length === 0;
  if (!onlyImplicit && unused.length > 0 && (directives.length === 0 || !options.allowUnusedPrefixes)) {
    refuse(`no check strings found with prefix ${unused.map((prefix) => `'${prefix}:'`).join(", ")}`);
  }
  if (inputText.text === "" && !options.allowEmpty) refuse(`'${inputText.name}' is empty`);

  const input = new Source(inputText.name, inputText.text, options.strictWhitespace);
  const failures = new Matcher(input, variables, options).run(directives, implicitNots);
  let messages = failures.map((failure) => formatFailure(failure, input)).join("");
  if (options.dumpInput === "always") messages += dumpInput(input, failures, Number.POSITIVE_INFINITY);
  if (options.dumpInput === "fail" && messages)
    messages += dumpInput(input, failures, options.dumpInputContext);
  return { status: failures.length > 0 ? ExitStatus.wrongInput : ExitStatus.success, messages };
}

export function fileCheck(
  checks: NamedText,
  input: NamedText,
  options: Partial<FileCheckOptions> = {},
): FileCheckResult {
  try {
    return check(checks, input, { ...defaultOptions, ...options });
  } catch (error) {
    if (!(error instanceof CheckFileError)) throw error;
    return { status: ExitStatus.badUsage, messages: error.message };
  }
}
