import { tmpdir } from "node:os";
import { getSystemErrorMap } from "node:util";
import { messageOf, UsageError } from "./errors.ts";

/** The system's own words for a failed call, such as "no such file or directory". */
export function systemReason(error: unknown): string {
  const errno = error instanceof Error && "errno" in error ? Number(error.errno) : 0;
  return getSystemErrorMap().get(errno)?.[1] ?? messageOf(error);
}

/** Does some work in the temporary folder, which may be missing or full. */
export function inTemporaryFolder<T>(work: (folder: string) => T): T {
  try {
    return work(tmpdir());
  } catch (error) {
    throw new UsageError(
      `cannot write to the temporary folder '${tmpdir()}': ${systemReason(error)}; TMPDIR names another`,
    );
  }
}
