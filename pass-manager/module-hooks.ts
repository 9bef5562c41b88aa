/**
 * Node's module hooks for plugins, built as `dist/module-hooks.js`. They compile TypeScript, and make
 * `tile-opt` mean the running copy wherever it is imported, since ops and types are compared by identity.
 */
import { readFile } from "node:fs/promises";
import type { LoadHook, ResolveHook } from "node:module";
import { fileURLToPath } from "node:url";

const TYPESCRIPT = /\.m?ts$/;

export const resolve: ResolveHook = async (specifier, context, next) => {
  if (/^tile-opt(?:\/|$)/.test(specifier)) return next(specifier, { ...context, parentURL: import.meta.url });
  if (specifier.startsWith("tile-opt-plugin:")) {
    const request = new URL(specifier).searchParams;
    return next(request.get("name") ?? "", { ...context, parentURL: request.get("from") ?? undefined });
  }
  try {
    return await next(specifier, context);
  } catch (error) {
    if (!specifier.startsWith(".") || !TYPESCRIPT.test(context.parentURL ?? "")) throw error;
    // TypeScript lets `./ops.js` and `./ops` name `./ops.ts`.
    return next(specifier.replace(/(?:\.(m?)js)?$/, ".$1ts"), context);
  }
};

export const load: LoadHook = async (url, context, next) => {
  if (!url.startsWith("file:") || !TYPESCRIPT.test(url)) return next(url, context);
  const { transform } = await import("esbuild");
  const sourcefile = fileURLToPath(url);
  const { code } = await transform(await readFile(sourcefile), {
    loader: "ts",
    target: "node20",
    sourcefile,
    sourcemap: "inline",
  });
  return { format: "module", source: code, shortCircuit: true };
};
