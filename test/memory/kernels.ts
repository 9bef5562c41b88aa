/** Shorthands for tests that spell a whole kernel. */
import { expect } from "vitest";
import { DiagnosticError, sourcePosition } from "../../ir/index.ts";
import { type CallArgument, compile } from "../../runtime/index.ts";
import type { TargetName } from "../../targets/index.ts";

/** A function with one block of `warps` warps. `%cN` is the index constant N. */
export function kernel(parameters: string, body: string, warps = 4): string {
  const constants = [...new Set(body.match(/%c\d+\b/g))].map(
    (name) => `${name} = arith.constant ${name.slice(2)} : index`,
  );
  return `func.func @kernel(${parameters}) {
  ${constants.join("\n  ")}
  tile.grid (%block) to (1) step (1) warps(${warps}) {${body}
  }
  return
}`;
}

export function series(length: number, value: (i: number) => number = (i) => i + 1): number[] {
  return Array.from({ length }, (_, i) => value(i));
}

export function linesOf(source: string, text: string): number[] {
  return source.split("\n").flatMap((line, i) => (line.includes(text) ? [i + 1] : []));
}

/** The compiler must refuse `source` for `reason`, at a line that holds `culprit`. */
export function expectRefusal(
  source: string,
  reason: RegExp,
  culprit: string,
  target: TargetName = "sm_90a",
): void {
  try {
    compile(source, { device: "sim", target, cache: false });
  } catch (error) {
    if (!(error instanceof DiagnosticError)) throw error;
    expect(error.message).toMatch(reason);
    expect(linesOf(source, culprit)).toContain(sourcePosition(error.location)?.line);
    return;
  }
  expect.fail("the kernel was accepted");
}

/** Runs a kernel that may be faulty, so never on the interpreter or a GPU. */
export function simulate(source: string, args: readonly CallArgument[], target: TargetName = "sm_90a") {
  return compile(source, { device: "sim", target, file: "kernel.mlir", cache: false })(...args);
}

/** The hardware barriers in a kernel's PTX that stop the whole block. */
export function blockBarriers(ptx: string): string[] {
  return ptx.match(/bar(rier)?\.sync(\.aligned)? [^,;]+;/g) ?? [];
}
