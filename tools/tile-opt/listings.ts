import { packageFile } from "../../backends/package-file.ts";
import { type CompilerRegistry, optionFlag } from "../../pass-manager/index.ts";
import { readText } from "../command-line/index.ts";

export function describeVersion(): string {
  return `tile-opt ${JSON.parse(readText(packageFile("package.json"))).version}\n`;
}

export function listDialects(registry: CompilerRegistry): string {
  return `Available Dialects: ${[...registry.dialects.keys()].sort().join(",")}\n`;
}

export function listPasses(registry: CompilerRegistry): string {
  const row = (term: string, text: string): string => `${term.padEnd(44)} - ${text}\n`;
  const section = (title: string, kind: "pass" | "pipeline"): string => {
    const entries = [...registry.passes.values()].filter((entry) => entry.kind === kind);
    const rows = entries
      .sort((a, b) => (a.name < b.name ? -1 : 1))
      .flatMap(({ name, summary, options = {} }) => [
        row(`  --${name}`, summary),
        ...Object.entries(options).map(([field, option]) => {
          const fallback = option.default === undefined ? "" : option.print(option.default);
          return row(
            `      ${optionFlag(field)}=<${option.valueName}>`,
            `${option.description}${fallback && ` (default: ${fallback})`}`,
          );
        }),
      ]);
    return `${title}:\n${rows.join("")}`;
  };
  return section("Passes", "pass") + section("Pass Pipelines", "pipeline");
}
