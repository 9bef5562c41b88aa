/** `npm run bench:lsp`: how soon tile-lsp answers a keystroke in a file of 2,000 lines. */
import { readFileSync } from "node:fs";
import { Editor } from "./editor.ts";

const LINES = 2000;
const TYPED = "%extra = arith.addf %scaled, %centred fastmath<contract> : !block";

const [aliases, kernel] = readFileSync("examples/attention.mlir", "utf8").split(/(?=^func\.func)/m);
const copies = Math.ceil(LINES / kernel.split("\n").length);
const text =
  aliases +
  Array.from({ length: copies }, (_, i) => kernel.replace("@attention", `@attention${i}`)).join("\n");
const lines = text.split("\n");
const line = lines.findIndex(
  (it, i) => i > lines.length / 2 && it === "" && lines[i - 1].includes("math.fma"),
);

/** Each time runs from the edit until both the diagnostics and a completion list are back. */
async function typeLine(target: string | undefined): Promise<number[]> {
  const editor = await new Editor().start({ target });
  await editor.edit(text);
  // With a target, the typing starts while the file is being compiled.
  await new Promise((resolve) => setTimeout(resolve, 1000));
  const times: number[] = [];
  for (const [character, key] of [...TYPED].entries()) {
    const start = performance.now();
    await editor.edit(key, { start: { line, character }, end: { line, character } });
    await editor.ask("completion", { position: { line, character: character + 1 } });
    times.push(performance.now() - start);
  }
  const errors = await editor.diagnostics();
  if (errors.length > 0) throw new Error(`the typed line is refused: ${errors[0].message}`);
  await editor.stop();
  return times.sort((a, b) => a - b);
}

console.log(`${TYPED.length} keystrokes in ${lines.length} lines\n`);
console.log("| Target | Median | 95th percentile | Slowest |\n|---|---|---|---|");
for (const target of [undefined, "sm_90a"]) {
  const times = await typeLine(target);
  const cells = [0.5, 0.95, 1].map((share) => `${times[Math.ceil(share * times.length) - 1].toFixed(0)} ms`);
  console.log(`| ${target ?? "none"} | ${cells.join(" | ")} |`);
}
