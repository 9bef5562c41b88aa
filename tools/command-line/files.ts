import {
  accessSync,
  chmodSync,
  constants,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { delimiter, resolve } from "node:path";
import { getSystemErrorMap } from "node:util";
import { InputError, messageOf, UsageError } from "../../pass-manager/errors.ts";

/** About a million ops. Much more would exhaust Node's default heap, which ends in a crash. */
const MAX_TEXT_BYTES = 64 * 2 ** 20;

/** The system's own words for a failed call, such as "no such file or directory". */
function systemReason(error: unknown): string {
  const errno = error instanceof Error && "errno" in error ? Number(error.errno) : 0;
  return getSystemErrorMap().get(errno)?.[1] ?? messageOf(error);
}

/** The name under which diagnostics refer to a path given on the command line. */
export function displayName(path: string): string {
  return path === "-" ? "<stdin>" : path;
}

/** Reads a file, or standard input for `-`. */
export function readBytes(path: string): Buffer {
  try {
    return readFileSync(path === "-" ? 0 : path);
  } catch (error) {
    throw new UsageError(`cannot read '${displayName(path)}': ${systemReason(error)}`);
  }
}

const textsRead = new Map<string, string>();

/** The text of a file that this command has read, for diagnostics to quote. */
export function sourceText(name: string): string | undefined {
  return textsRead.get(name);
}

/** Like `readBytes`, for a file that will be decoded and parsed. */
export function readTextBytes(path: string): Buffer {
  const bytes = readBytes(path);
  if (bytes.length <= MAX_TEXT_BYTES) return bytes;
  throw new InputError(`'${displayName(path)}' is longer than the limit of ${MAX_TEXT_BYTES / 2 ** 20} MiB`);
}

/** Every reader takes LF and CRLF as the end of a line; this adds a lone CR. */
export function withLineFeeds(text: string): string {
  return text.replace(/\r(?!\n)/g, "\n");
}

const BYTECODE_MAGIC = Buffer.from("ML\xefR", "latin1");

/** Reads UTF-8 text, without its byte order mark. */
export function readText(path: string): string {
  const bytes = readTextBytes(path);
  if (bytes.subarray(0, 4).equals(BYTECODE_MAGIC)) {
    throw new InputError(`'${displayName(path)}' is MLIR bytecode; turn it into text with mlir-opt`);
  }
  try {
    const text = withLineFeeds(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
    textsRead.set(displayName(path), text);
    return text;
  } catch {
    throw new InputError(`'${displayName(path)}' is not UTF-8 text; save it as UTF-8`);
  }
}

/** Writes a whole file or leaves the old one as it was. `-` is standard output. */
export function writeOutput(path: string, contents: string | Uint8Array): void {
  if (path === "-") {
    process.stdout.write(contents);
    return;
  }
  try {
    const existing = statSync(path, { throwIfNoEntry: false });
    // Devices and pipes cannot be replaced by a rename.
    if (existing && !existing.isFile()) writeFileSync(path, contents);
    else replaceFile(existing ? realpathSync(path) : path, contents, existing?.mode);
  } catch (error) {
    throw new UsageError(`cannot write '${path}': ${systemReason(error)}`);
  }
}

function replaceFile(path: string, contents: string | Uint8Array, mode: number | undefined): void {
  const temporary = `${path}.${process.pid}.tmp`;
  try {
    writeFileSync(temporary, contents);
    if (mode !== undefined) chmodSync(temporary, mode);
    renameSync(temporary, path);
  } finally {
    rmSync(temporary, { force: true });
  }
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** The first candidate that exists: a path relative to `base` if it has a slash, else a name on PATH. */
export function findExecutable(candidates: readonly string[], base: string = "."): string | undefined {
  const searchPath = (process.env.PATH ?? "").split(delimiter);
  return candidates
    .flatMap((name) => (name.includes("/") ? [base] : searchPath).map((folder) => resolve(folder, name)))
    .find(isExecutable);
}
