import { constants as bufferLimits } from "node:buffer";
import {
  accessSync,
  chmodSync,
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readFileSync,
  readlinkSync,
  readSync,
  renameSync,
  rmSync,
  statSync,
  writeSync,
} from "node:fs";
import { delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { InputError, UsageError } from "../../pass-manager/errors.ts";
import { inTemporaryFolder, systemReason } from "../../pass-manager/system-errors.ts";

/** About a million ops. Much more would exhaust Node's default heap, which ends in a crash. */
const MAX_TEXT_BYTES = 64 * 2 ** 20;

/** The name under which diagnostics refer to a path given on the command line. */
export function displayName(path: string): string {
  return path === "-" ? "<stdin>" : path;
}

/** One read or write takes less than 2 GiB. */
const MOST_BYTES_AT_ONCE = 2 ** 30;

function withFile<T>(path: string, flags: string, use: (descriptor: number) => T): T {
  const descriptor = openSync(path, flags);
  try {
    return use(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

function readLargeFile(path: string, size: number): Buffer {
  if (size > bufferLimits.MAX_LENGTH)
    throw new Error(`it is longer than the limit of ${bufferLimits.MAX_LENGTH / 2 ** 30} GiB`);
  const bytes = Buffer.allocUnsafeSlow(size);
  return withFile(path, "r", (descriptor) => {
    for (let done = 0; done < size; ) {
      const count = readSync(descriptor, bytes.subarray(done, done + MOST_BYTES_AT_ONCE));
      if (count === 0) return bytes.subarray(0, done);
      done += count;
    }
    return bytes;
  });
}

function writeAll(descriptor: number, contents: string | Uint8Array): void {
  const bytes = typeof contents === "string" ? Buffer.from(contents) : contents;
  for (let done = 0; done < bytes.length; )
    done += writeSync(descriptor, bytes.subarray(done, done + MOST_BYTES_AT_ONCE));
}

/** Reads a file, or standard input for `-`. */
export function readBytes(path: string): Buffer {
  try {
    const size = path === "-" ? 0 : statSync(path).size;
    return size > MOST_BYTES_AT_ONCE ? readLargeFile(path, size) : readFileSync(path === "-" ? 0 : path);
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
  try {
    if (path === "-") {
      // On a file, the stream takes a short write for a whole one. `runMain` reports its other failures.
      if (fstatSync(1).isFile()) writeAll(1, contents);
      else process.stdout.write(contents);
      return;
    }
    const existing = statSync(path, { throwIfNoEntry: false });
    // Devices and pipes cannot be replaced by a rename.
    if (existing && !existing.isFile()) withFile(path, "w", (descriptor) => writeAll(descriptor, contents));
    else replaceFile(linkTarget(path), contents, existing?.mode);
  } catch (error) {
    throw new UsageError(
      `cannot write ${path === "-" ? "to standard output" : `'${path}'`}: ${systemReason(error)}`,
    );
  }
}

export function makeFolder(path: string): void {
  try {
    mkdirSync(path, { recursive: true });
  } catch (error) {
    throw new UsageError(`cannot make the folder '${path}': ${systemReason(error)}`);
  }
}

export function printLine(text: string): void {
  writeOutput("-", `${text}\n`);
}

/** Where a chain of links ends, whether or not a file is there yet. */
function linkTarget(path: string): string {
  if (!lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) return path;
  const target = readlinkSync(path);
  // `join` would cancel a ".." against a folder that is itself a link.
  return linkTarget(isAbsolute(target) ? target : `${dirname(path)}/${target}`);
}

function replaceFile(path: string, contents: string | Uint8Array, mode: number | undefined): void {
  // The name is short, since the file's own may be as long as a name can be.
  const temporary = `${dirname(path)}/.tile-${process.pid}.tmp`;
  try {
    withFile(temporary, "w", (descriptor) => writeAll(descriptor, contents));
    if (mode !== undefined) chmodSync(temporary, mode);
    renameSync(temporary, path);
  } finally {
    rmSync(temporary, { force: true });
  }
}

/** A new folder that goes when the command ends, even by a signal. */
export function temporaryFolder(prefix: string, { keep = false } = {}): string {
  const folder = inTemporaryFolder((parent) => mkdtempSync(join(parent, prefix)));
  if (keep) return folder;
  const remove = (): void => rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  process.on("exit", remove);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.once(signal, () => {
      remove();
      process.kill(process.pid, signal);
    });
  }
  return folder;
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
