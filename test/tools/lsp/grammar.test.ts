import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { expect, it } from "vitest";

const require = createRequire(import.meta.url);
const [oniguruma, textmate] = ["vscode-oniguruma", "vscode-textmate"].map((name) => require(name));

it("has a grammar that VS Code's own tokenizer reads", async () => {
  const { path, scopeName } = JSON.parse(readFileSync("editors/vscode/package.json", "utf8")).contributes
    .grammars[0];
  await oniguruma.loadWASM(readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm")));
  const registry = new textmate.Registry({
    onigLib: Promise.resolve(oniguruma),
    loadGrammar: async () => textmate.parseRawGrammar(readFileSync(`editors/vscode/${path}`, "utf8"), path),
  });
  const grammar = await registry.loadGrammar(scopeName);
  const scopesOf = (line: string) =>
    Object.fromEntries(
      grammar
        .tokenizeLine(line, textmate.INITIAL)
        .tokens.filter(({ scopes }) => scopes.length > 1)
        .map(({ startIndex, endIndex, scopes }) => [
          line.slice(startIndex, endIndex),
          scopes.at(-1).replace(".mlir", ""),
        ]),
    );
  expect(
    scopesOf("%a = tile.load %s#1 {tile.stages = 2} : tensor<?x64xbf16, #layout> // CHECK-NEXT: x"),
  ).toEqual({
    "%a": "variable.other.value",
    "tile.load": "entity.name.function.op",
    "%s#1": "variable.other.value",
    "tile.stages": "entity.other.attribute-name",
    2: "constant.numeric",
    tensor: "storage.type",
    "?x64x": "constant.numeric.shape",
    bf16: "storage.type",
    "#layout": "entity.other.attribute-name",
    "//": "comment.line.double-slash",
    " ": "comment.line.double-slash",
    "CHECK-NEXT:": "keyword.other.directive",
    " x": "comment.line.double-slash",
  });
  expect(scopesOf('"my.op"() [^bb1] {f = @g, v = dense<0xFF80>} : () -> !my.type')).toMatchObject({
    '"my.op"': "entity.name.function.op",
    "^bb1": "entity.name.label",
    "@g": "entity.name.function.symbol",
    "0xFF80": "constant.numeric",
    "!my.type": "entity.name.type",
  });
});
