import { DiagnosticError, renderDiagnostic, verify } from "../../ir/index.ts";
import { createRegistry } from "../../pipelines/index.ts";
import { parseModule } from "../../syntax/index.ts";

export const registry = createRegistry();

export function load(text, options = {}) {
  const module = parseModule(text, { registry, file: "in.mlir", allowUnregistered: true, ...options });
  verify(module);
  return module;
}

/** The rendered first error of a text that must be refused. */
export function refusal(text, options) {
  try {
    load(text, options);
  } catch (error) {
    if (error instanceof DiagnosticError) return renderDiagnostic(error.diagnostics[0], () => text);
    throw error;
  }
  throw new Error(`accepted: ${text}`);
}
