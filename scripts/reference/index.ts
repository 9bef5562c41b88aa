import { createRegistry } from "../../pipelines/index.ts";
import { apiPage } from "./api-page.ts";
import { dialectExports, dialectsIndex } from "./dialect-exports.ts";
import { dialectPage } from "./dialect-page.ts";
import { page, table } from "./markdown.ts";
import { passesPage } from "./passes-page.ts";

export const generatedFolders = ["docs/reference", "exports/dialects"];

/** The text of each generated file, by its path. */
export async function generatedFiles(): Promise<Map<string, string>> {
  const registry = createRegistry();
  const dialects = [...registry.dialects.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  const rows = dialects.map(({ name, summary }) => [`[\`${name}\`](${name}.md)`, summary]);
  const index = page(
    "Reference",
    "[Passes, pipelines and back ends](passes.md) are on one page, and the [exported names](api.md) on another.",
    table(["Dialect", "Summary"], rows),
  );
  const files = new Map([
    ["docs/reference/README.md", index],
    ["docs/reference/api.md", apiPage()],
    ["docs/reference/passes.md", passesPage(registry)],
  ]);
  const exported = dialects.filter(({ name }) => name !== "builtin");
  for (const dialect of dialects) files.set(`docs/reference/${dialect.name}.md`, await dialectPage(dialect));
  for (const dialect of exported)
    files.set(`exports/dialects/${dialect.name}.ts`, await dialectExports(dialect));
  return files.set("exports/dialects/index.ts", dialectsIndex(exported));
}
