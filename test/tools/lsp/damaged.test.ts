/** TILE_TEST_RUNS=100 makes these 20,000 inputs. */
import { readdirSync, readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { LSPErrorCodes } from "vscode-languageserver";
import { Editor } from "../../../bench/editor.ts";
import { DiagnosticError } from "../../../ir/index.ts";
import { loadModule } from "../../../pipelines/index.ts";
import { printOp } from "../../../syntax/index.ts";
import { mutate, randomStream } from "../../generated/mutation.ts";
import { runs } from "../../harness/sampling.ts";

const FEATURES = [
  "hover",
  "definition",
  "references",
  "documentHighlight",
  "documentSymbol",
  "completion",
  "prepareRename",
  "rename",
];

const examples = readdirSync("examples").flatMap((file) =>
  file.endsWith(".mlir") ? [readFileSync(`examples/${file}`, "utf8")] : [],
);
const upstream = readFileSync("test/upstream/every-op.mlir", "utf8");
const sources = [
  ...examples,
  upstream,
  printOp(loadModule(upstream), { generic: true, locations: true }),
  readFileSync("test/lit/dialects/tile/invalid-structure.mlir", "utf8"),
];

function isValid(text: string): boolean {
  try {
    return loadModule(text) !== undefined;
  } catch (error) {
    if (error instanceof DiagnosticError) return false;
    throw error;
  }
}

it("answers every request on a damaged file, and finds an error just where tile-opt does", async () => {
  const editor = await new Editor().start();
  let refused = 0;
  for (let seed = 0; seed < runs(200); seed++) {
    const below = randomStream(seed);
    const source = sources[below(sources.length)];
    const cut = below(source.length);
    const halfTyped = source.slice(0, cut) + source.slice(source.indexOf("\n", cut));
    const text = [halfTyped, mutate(source, below), mutate(mutate(halfTyped, below), below)][seed % 3];
    const diagnostics = await editor.edit(text);
    expect(
      diagnostics.filter(({ source }) => source !== "tile-opt"),
      text,
    ).toEqual([]);
    const errors = diagnostics.filter(({ severity }) => severity === 1);
    if (!/expected-|-----/.test(text)) expect(errors.length === 0, text).toBe(isValid(text));
    refused += Number(errors.length > 0);

    const lines = text.slice(0, seed % 2 ? cut : below(text.length + 1)).split("\n");
    const position = { line: lines.length - 1, character: lines.at(-1).length };
    const params = { position, newName: "renamed", context: { includeDeclaration: true } };
    const answers = await Promise.allSettled(FEATURES.map((feature) => editor.ask(feature, params)));
    expect(
      answers.filter(({ reason }) => reason && reason.code !== LSPErrorCodes.RequestFailed),
      text,
    ).toEqual([]);
  }
  expect(refused).toBeGreaterThan(runs(200) / 2);
  expect(await editor.stop()).toBe(0);
});
