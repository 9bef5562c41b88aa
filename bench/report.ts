/** The results as Markdown tables. */
import type { Case, Result } from "./session.ts";
import { caseName, type Suite } from "./suites.ts";

function fastest(results: readonly Result[]): number | undefined {
  const times = results.map(({ ms }) => ms).filter((ms) => ms !== null);
  return times.length > 0 ? Math.min(...times) : undefined;
}

export function table(rows: readonly (readonly string[])[]): string[] {
  const widths = rows[0].map((_, column) => Math.max(3, ...rows.map((row) => row[column].length)));
  const line = (cells: readonly string[]): string =>
    `| ${cells.map((cell, i) => cell.padEnd(widths[i])).join(" | ")} |`;
  return [line(rows[0]), line(widths.map((width) => "-".repeat(width))), ...rows.slice(1).map(line)];
}

function rowTitle(suite: Suite, { kind, label }: Result): string {
  return kind === "baseline" ? suite.baseline : kind === "triton" ? "Triton, best tiling" : label;
}

/** A row for each contender, with its rate and its ratio to the baseline in each case. */
export function formatSuite(suite: Suite, cases: readonly Case[]): string {
  const order = ["baseline", "other", "triton", "ours"];
  const all = cases
    .flatMap(({ results }) => results)
    .sort((a, b) => order.indexOf(a.kind) - order.indexOf(b.kind));
  const rows = [...new Set(all.map((result) => rowTitle(suite, result)))].map((title) => {
    const ratios: number[] = [];
    const cells = cases.map(({ results, work = 0 }) => {
      const own = results.filter((result) => rowTitle(suite, result) === title);
      const [ms, baseline] = [fastest(own), fastest(results.filter(({ kind }) => kind === "baseline"))];
      if (ms === undefined) return own.length > 0 ? "failed" : "";
      const rate = (work / ms / (suite.unit === "GB/s" ? 1e6 : 1e9)).toFixed(0);
      if (baseline === undefined || title === suite.baseline) return rate;
      ratios.push(baseline / ms);
      return `${rate} ${(baseline / ms).toFixed(3)}x`;
    });
    const mean = Math.exp(ratios.reduce((sum, ratio) => sum + Math.log(ratio), 0) / ratios.length);
    const summary = [mean, Math.min(...ratios)].map((ratio) =>
      ratios.length === 0 || cells.includes("failed") ? "" : `${ratio.toFixed(3)}x`,
    );
    return [title, ...cells, ...summary];
  });
  const header = [suite.unit, ...cases.map(({ sizes }) => caseName(sizes)), "geometric mean", "worst"];
  const problems = new Map<string, string[]>();
  for (const { sizes, results } of cases) {
    for (const { kind, label, problem } of results.filter((result) => result.problem !== null)) {
      const text = `${kind === "triton" ? "Triton " : ""}${label}: ${problem}`;
      problems.set(text, [...(problems.get(text) ?? []), caseName(sizes)]);
    }
  }
  const notes = [...problems].map(([text, where]) => `- ${text} (${where.join(", ")})`);
  return [`### ${suite.title}`, "", ...table([header, ...rows]), "", ...notes, ""]
    .join("\n")
    .replace(/\n+$/, "\n");
}
