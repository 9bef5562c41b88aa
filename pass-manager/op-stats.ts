import { type Operation, walk } from "../ir/index.ts";
import { writeReport } from "./descriptors.ts";
import { boolOption } from "./options.ts";
import { definePass } from "./pass.ts";

type Counts = readonly (readonly [name: string, count: number])[];

function countOps(root: Operation): Counts {
  const counts = new Map<string, number>();
  walk(root, ({ name }) => counts.set(name, (counts.get(name) ?? 0) + 1));
  return [...counts].sort(([a], [b]) => (a < b ? -1 : 1));
}

/** As mlir-opt prints it: the names are aligned at their first dot. */
function table(counts: Counts): string {
  const rows = counts.map(([name, count]) => {
    const dot = name.indexOf(".") + 1;
    return { dialect: name.slice(0, dot), op: name.slice(dot), count };
  });
  const widest = (column: "dialect" | "op"): number => Math.max(...rows.map((row) => row[column].length));
  const lines = rows.map(
    ({ dialect, op, count }) =>
      `  ${dialect.padStart(widest("dialect"))}${op.padEnd(widest("op"))} , ${count}\n`,
  );
  return `Operations encountered:\n${"-".repeat(23)}\n${lines.join("")}`;
}

function json(counts: Counts): string {
  return `{\n${counts.map(([name, count]) => `  ${JSON.stringify(name)} : ${count}`).join(",\n")}\n}\n`;
}

export const opStatsPass = definePass({
  name: "print-op-stats",
  summary: "Prints to standard error how many ops there are of each kind.",
  options: { json: boolOption(false, "Print JSON in place of a table") },
  run(op, options) {
    writeReport((options.json ? json : table)(countOps(op)));
    return op;
  },
});
