/** Where an op came from. The kinds are MLIR's. */
export type Location =
  | { readonly kind: "unknown" }
  | FileLocation
  | { readonly kind: "name"; readonly name: string; readonly child: Location }
  | { readonly kind: "callsite"; readonly callee: Location; readonly caller: Location }
  | { readonly kind: "fused"; readonly parts: readonly Location[]; readonly metadata?: string };

/** Lines and columns count from 1. */
export interface FileLocation {
  readonly kind: "file";
  readonly file: string;
  readonly line: number;
  readonly column: number;
  readonly end?: { readonly line: number; readonly column: number };
}

export const unknownLocation: Location = Object.freeze({ kind: "unknown" });

export function fileLocation(file: string, line: number, column: number): FileLocation {
  return { kind: "file", file, line, column };
}

/** The place in a file that a message about `location` should point at. */
export function sourcePosition(location: Location): FileLocation | undefined {
  switch (location.kind) {
    case "unknown":
      return undefined;
    case "file":
      return location;
    case "name":
      return sourcePosition(location.child);
    case "callsite":
      return sourcePosition(location.callee) ?? sourcePosition(location.caller);
    case "fused":
      return location.parts.map(sourcePosition).find((position) => position !== undefined);
  }
}
