/** What the server and its compiling process send each other. */
import type { Finding } from "../../../backends/schedule/index.ts";
import type { Diagnostic, Location } from "../../../ir/index.ts";
import type { TargetName } from "../../../targets/index.ts";
import type { Chunk } from "../../tile-opt/chunks.ts";

export interface CompileRequest {
  readonly chunk: Chunk;
  readonly target: TargetName;
  readonly allowUnregistered: boolean;
}

/** A tensor or buffer of the compiled kernel. */
export interface InferredLayout {
  /** Of the op that gives it. */
  readonly location: Location;
  readonly name: string | undefined;
  readonly shape: readonly number[];
  readonly element: string;
  readonly type: string;
  readonly summary: string;
}

export interface Compiled {
  readonly target: TargetName;
  readonly diagnostics: readonly Diagnostic[];
  readonly findings: readonly Finding[];
  readonly layouts: readonly InferredLayout[];
}

/** A compile that came to no end. */
export function failedCompile(target: TargetName, message: string): Compiled {
  const diagnostics: Diagnostic[] = [
    { severity: "warning", location: { kind: "unknown" }, message, notes: [] },
  ];
  return { target, diagnostics, findings: [], layouts: [] };
}
