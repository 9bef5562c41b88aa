/** The kernel being built, and the line of the user's program that is building it. */
import { existsSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import {
  Builder,
  type CreateOptions,
  DiagnosticError,
  type Location,
  type OpDefinition,
  type OpView,
  renderDiagnostic,
  unknownLocation,
} from "../ir/index.ts";
import { unbundledLocation } from "./bundled-places.ts";

let builder: Builder | undefined;
/** Undefined while the user's code runs; otherwise where it called the front end. */
let callSite: Location | undefined;

type AnyFunction = (...args: never[]) => unknown;

function locationOfCall(callee: AnyFunction): Location {
  const trace = { stack: "" };
  const limit = Error.stackTraceLimit;
  // The nearest frame may be a native one, as in `tiles.map(load)`.
  Error.stackTraceLimit = 3;
  Error.captureStackTrace(trace, callee);
  Error.stackTraceLimit = limit;
  const [, file, line, column] = /^\s+at (?:async )?(?:.*? \()?(.+):(\d+):(\d+)\)?$/m.exec(trace.stack) ?? [];
  if (file === undefined) return unknownLocation;
  return unbundledLocation(
    file.startsWith("file:") ? fileURLToPath(file) : file,
    Number(line),
    Number(column),
  );
}

function withCallSite<T>(location: Location | undefined, work: () => T): T {
  const outer = callSite;
  callSite = location;
  try {
    return work();
  } finally {
    callSite = outer;
  }
}

/** Marks a function as the front end's: the ops that it makes are located at its caller. */
export function traced<F extends AnyFunction>(implementation: F): F {
  function entry(this: unknown, ...args: never[]): unknown {
    return withCallSite(callSite ?? locationOfCall(entry), () => implementation.apply(this, args));
  }
  return entry as F;
}

/** `traced` for all methods and getters of a class. */
export function traceMembers(owner: { readonly prototype: object }): void {
  for (const [name, member] of Object.entries(Object.getOwnPropertyDescriptors(owner.prototype))) {
    if (member.get) Object.defineProperty(owner.prototype, name, { get: traced(member.get) });
    else if (name !== "constructor")
      Object.defineProperty(owner.prototype, name, { value: traced(member.value) });
  }
}

/** Runs a callback that the user passed in. */
export function userCode<T>(callback: () => T): T {
  return withCallSite(undefined, callback);
}

export function here(): Location {
  return callSite ?? unknownLocation;
}

/** A mistake in a kernel. Its message shows the TypeScript line. */
export class KernelError extends DiagnosticError {
  constructor(cause: DiagnosticError) {
    const [{ location, message, notes }, ...further] = cause.diagnostics;
    super(location, message, notes, further);
    const sourceOf = (file: string): string | undefined =>
      existsSync(file) ? readFileSync(file, "utf8") : undefined;
    this.message = this.diagnostics
      .map((diagnostic) => renderDiagnostic(diagnostic, sourceOf))
      .join("")
      .trimEnd();
  }
}

export function fail(message: string): never {
  throw new KernelError(new DiagnosticError(here(), message));
}

export function currentBuilder(): Builder {
  if (!builder) fail("this can only be called from the body of a kernel, which must not be async");
  builder.location = here();
  return builder;
}

export function withNewBuilder<T>(build: () => T): T {
  const outer = builder;
  builder = new Builder(here());
  try {
    return build();
  } catch (error) {
    throw error instanceof DiagnosticError && !(error instanceof KernelError)
      ? new KernelError(error)
      : error;
  } finally {
    builder = outer;
  }
}

/** Adds any op, of a plugin or of the explicit dialects for example, to the kernel being built. */
export const emit = traced(
  <V extends OpView, F extends object>(
    definition: OpDefinition<V, F>,
    fields: NoInfer<F>,
    options?: CreateOptions,
  ): V => currentBuilder().create(definition, fields, options),
);
