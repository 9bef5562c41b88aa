/** Writing to open files and to the standard streams, so that no failure goes unseen. */
import { fstatSync, writeSync } from "node:fs";
import { UsageError } from "./errors.ts";
import { systemReason } from "./system-errors.ts";

/** One read or write takes less than 2 GiB. */
export const MOST_BYTES_AT_ONCE = 2 ** 30;

export function writeAll(descriptor: number, contents: string | Uint8Array): void {
  const bytes = typeof contents === "string" ? Buffer.from(contents) : contents;
  for (let done = 0; done < bytes.length; )
    done += writeSync(descriptor, bytes.subarray(done, done + MOST_BYTES_AT_ONCE));
}

/** Node's streams take a short write to a file for a whole one. `runMain` reports their other failures. */
export function writeDescriptor(descriptor: number, contents: string | Uint8Array): void {
  const status = fstatSync(descriptor);
  const stream = descriptor === 2 ? process.stderr : descriptor < 2 ? process.stdout : undefined;
  if (stream && (status.isFIFO() || status.isSocket() || stream.isTTY)) stream.write(contents);
  else writeAll(descriptor, contents);
}

/** Writes what a flag asked for to standard error. Losing that fails the command, as losing a diagnostic does not. */
export function writeReport(text: string): void {
  try {
    writeDescriptor(2, text);
  } catch (error) {
    throw new UsageError(`cannot write to standard error: ${systemReason(error)}`);
  }
}
