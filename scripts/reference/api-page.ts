/** The names that each entry point exports, with their doc comments, as the type checker sees them. */

import { readdirSync } from "node:fs";
import { basename, resolve } from "node:path";
import { API, type Checker, SymbolFlags, type Symbol as TypeScriptSymbol } from "typescript/sync";
import { page, table } from "./markdown.ts";

const KINDS: readonly [SymbolFlags, string][] = [
  [SymbolFlags.Class, "class"],
  [SymbolFlags.Function, "function"],
  [SymbolFlags.Variable, "constant"],
  [SymbolFlags.Module, "namespace"],
];

function row(exported: TypeScriptSymbol, checker: Checker): string[] {
  const symbol = exported.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
  const kind = KINDS.find(([flag]) => symbol.flags & flag)?.[1] ?? "type";
  const type = kind === "function" ? checker.getTypeOfSymbol(symbol) : undefined;
  const signature = type ? `\`${checker.typeToString(type)}\`` : kind;
  return [
    `\`${exported.name}\``,
    signature,
    checker.getDocumentationCommentOfSymbol(symbol).replace(/\s+/g, " "),
  ];
}

export function apiPage(): string {
  const files = readdirSync("exports")
    .filter((name) => name.endsWith(".ts"))
    .sort((a, b) => Number(b === "index.ts") - Number(a === "index.ts") || (a < b ? -1 : 1))
    .map((name) => resolve("exports", name));
  const api = new API({ cwd: process.cwd() });
  try {
    const [{ program, checker }] = api
      .createSnapshot({ openProjects: [resolve("tsconfig.json")] })
      .getProjects();
    const sections = files.flatMap((file) => {
      const source = program.getSourceFile(file);
      const module = source && checker.getSymbolAtLocation(source);
      if (!module) throw new Error(`${file} is not a module of the project`);
      const rows = checker.getExportsOfModule(module).map((symbol) => row(symbol, checker));
      return [
        `## \`${`tile-opt/${basename(file, ".ts")}`.replace("/index", "")}\``,
        table(
          ["Name", "Is", "Notes"],
          rows.sort(([a], [b]) => (a.toLowerCase() + a < b.toLowerCase() + b ? -1 : 1)),
        ),
      ];
    });
    return page(
      "API",
      "`tile-opt/dialects` has a namespace for [each dialect](README.md). Long signatures are cut short here; the package's `.d.ts` files have them whole.",
      ...sections,
    );
  } finally {
    api.close();
  }
}
