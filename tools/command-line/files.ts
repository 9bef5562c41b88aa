import {
  accessSync,
  chmodSync,
  closeSync,
  constants,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  type PathLike,
  readFileSync,
  readlinkSync,
  readSync,
  realpathSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
} from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import type { FileParts } from "../../numerics/npy.ts";
import { MOST_BYTES_AT_ONCE, writeAll, writeDescriptor } from "../../pass-manager/descriptors.ts";
import { InputError, UsageError } from "../../pass-manager/errors.ts";
import { inTemporaryFolder, systemReason } from "../../pass-manager/system-errors.ts";

/** About a million ops. Much more would exhaust Node's default heap, which ends in a crash. */
const MAX_TEXT_BYTES = 64 * 2 ** 20;

/** The name under which diagnostics refer to a path given on the command line. */
export function displayName(path: string): string {
  return path === "-" ? "<stdin>" : path;
}

function withFile<T>(path: PathLike, flags: string, use: (descriptor: number) => T): T {
  const descriptor = openSync(path, flags);
  try {
    return use(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

function readPart(path: string, start: number, end: number): Uint8Array {
  const bytes = new Uint8Array(end - start);
  return withFile(path, "r", (descriptor) => {
    for (let done = 0; done < bytes.length; ) {
      const count = readSync(descriptor, bytes.subarray(done, done + MOST_BYTES_AT_ONCE), {
        position: start + done,
      });
      if (count === 0) throw new Error("it got shorter while it was read");
      done += count;
    }
    return bytes;
  });
}

function reading<T>(path: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new UsageError(`cannot read '${displayName(path)}': ${systemReason(error)}`);
  }
}

/** A file, or standard input for `-`. A long file is not read until its parts are asked for. */
export function openInput(path: string): Buffer | FileParts {
  return reading(path, () => {
    const length = path === "-" ? 0 : statSync(path).size;
    if (length <= MAX_TEXT_BYTES) return readFileSync(path === "-" ? 0 : path);
    return { length, read: (start, end) => reading(path, () => readPart(path, start, end)) };
  });
}

const textsRead = new Map<string, string>();

/** The text of a file that this command has read, for diagnostics to quote. */
export function sourceText(name: string): string | undefined {
  return textsRead.get(name);
}

/** All of a file that will be decoded and parsed. */
export function readTextBytes(path: string): Buffer {
  const bytes = openInput(path);
  if (Buffer.isBuffer(bytes) && bytes.length <= MAX_TEXT_BYTES) return bytes;
  throw new InputError(`'${displayName(path)}' is longer than the limit of ${MAX_TEXT_BYTES / 2 ** 20} MiB`);
}

/** Every reader takes LF and CRLF as the end of a line; this adds a lone CR. */
export function withLineFeeds(text: string): string {
  return text.includes("\r") ? text.replace(/\r(?!\n)/g, "\n") : text;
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

/** A rename would part a file from its other names, and needs a folder that can be written. */
function canBeReplaced(path: Buffer, existing: Stats): boolean {
  return (
    existing.isFile() &&
    existing.nlink === 1 &&
    [path, folderOf(path)].every((each) => allows(each, constants.W_OK))
  );
}

/** Writes a whole file or leaves the old one as it was, where a rename can do that. `-` is standard output. */
export function writeOutput(path: string, contents: string | Uint8Array): void {
  try {
    const existing = path === "-" ? undefined : statSync(path, { throwIfNoEntry: false });
    const target = path === "-" ? 1 : linkTarget(Buffer.from(path));
    if (typeof target === "number") writeDescriptor(target, contents);
    else if (!existing || canBeReplaced(target, existing)) replaceFile(target, contents, existing?.mode);
    else withFile(path, "w", (descriptor) => writeAll(descriptor, contents));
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

/** Names are bytes here, since what a link holds need not be UTF-8. */
function folderOf(path: Buffer): Buffer {
  return Buffer.from(`${dirname(path.toString("latin1"))}/`, "latin1");
}

/** Where a chain of links ends, whether or not a file is there yet. That of /dev/stdout ends at a descriptor. */
function linkTarget(path: Buffer): Buffer | number {
  if (!lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) return path;
  if (realpathSync.native(folderOf(path)) === `/proc/${process.pid}/fd`) return Number(basename(`${path}`));
  const target = readlinkSync(path, "buffer");
  // `join` would cancel a ".." against a folder that is itself a link.
  return linkTarget(isAbsolute(`${target}`) ? target : Buffer.concat([folderOf(path), target]));
}

function replaceFile(path: Buffer, contents: string | Uint8Array, mode: number | undefined): void {
  // The name is short, since the file's own may be as long as a name can be.
  const temporary = Buffer.concat([folderOf(path), Buffer.from(`.tile-${process.pid}.tmp`)]);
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

function allows(path: PathLike, access: number): boolean {
  try {
    accessSync(path, access);
    return true;
  } catch {
    return false;
  }
}

function isExecutable(path: string): boolean {
  return allows(path, constants.X_OK) && statSync(path).isFile();
}

/** The first candidate that exists: a path relative to `base` if it has a slash, else a name on PATH. */
export function findExecutable(candidates: readonly string[], base: string = "."): string | undefined {
  const searchPath = (process.env.PATH ?? "").split(delimiter);
  return candidates
    .flatMap((name) => (name.includes("/") ? [base] : searchPath).map((folder) => resolve(folder, name)))
    .find(isExecutable);
}
