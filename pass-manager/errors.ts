import { DiagnosticError } from "../ir/diagnostics.ts";

export { UsageError } from "../ir/diagnostics.ts";

/** The exit statuses that every command shares. */
export const ExitStatus = {
  success: 0,
  /** A diagnostic, mismatch, race or deadlock. */
  wrongInput: 1,
  /** Bad usage or a missing tool. */
  badUsage: 2,
  internalError: 70,
} as const;

/** Ends a command with `command: error: message` and the given status. */
export class CommandError extends Error {
  constructor(
    message: string,
    readonly exitStatus: number,
  ) {
    super(message);
  }
}

/** Bad usage that was written in a file, such as an unknown pass in a pipeline file. */
export class LocatedUsageError extends DiagnosticError {}

export class InputError extends CommandError {
  constructor(message: string) {
    super(message, ExitStatus.wrongInput);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
