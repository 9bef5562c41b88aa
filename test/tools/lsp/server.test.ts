/** Drives the built tile-lsp over standard input, as an editor does. */
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { TextDocument } from "vscode-languageserver-textdocument";
import { Editor, URI } from "../../../bench/editor.ts";

const SOURCE = `!row = tensor<4xf32>
func.func private @twice(%x: !row) -> !row {
  %sum = arith.addf %x, %x : !row
  return %sum : !row
}
func.func @main(%x: !row, %n: index, %c: i1) -> !row {
  %r:2 = scf.for %i = %n to %n step %n iter_args(%a = %x, %k = %n) -> (!row, index) {
    %sum = func.call @twice(%a) : (!row) -> !row loc("elsewhere.py":90:1)
    scf.yield %sum, %i : !row, index
  }
  cf.cond_br %c, ^end(%r#0 : !row), ^end(%x : !row)
^end(%last: !row):
  return %last : !row
}
`;

const documentOf = (text: string) => TextDocument.create(URI, "mlir", 0, text);

/** The `|` in `near` marks the cursor. */
function at(text: string, near: string) {
  const offset = text.indexOf(near.replace("|", ""));
  expect(offset, near).toBeGreaterThanOrEqual(0);
  return { position: documentOf(text).positionAt(offset + near.indexOf("|")) };
}

const shown = (text: string, { range }) => `${range.start.line + 1}: ${documentOf(text).getText(range)}`;
const reported = (text: string, diagnostics) => diagnostics.map((it) => `${shown(text, it)}: ${it.message}`);

describe("tile-lsp", () => {
  let editor: Editor;
  beforeAll(async () => {
    editor = await new Editor().start();
  });
  afterAll(async () => expect(await editor.stop()).toBe(0));

  async function ask(text: string, feature: string, near: string, more = {}) {
    await editor.edit(text);
    return editor.ask(feature, { ...at(text, near), ...more });
  }
  const errorsIn = async (text: string) => reported(text, await editor.edit(text));
  const hover = async (text: string, near: string) => (await ask(text, "hover", near))?.contents.value;
  const places = async (text: string, feature: string, near: string, includeDeclaration = true) =>
    (await ask(text, feature, near, { context: { includeDeclaration } })).map((it) => shown(text, it));
  const renamed = async (text: string, near: string, newName: string) =>
    TextDocument.applyEdits(documentOf(text), (await ask(text, "rename", near, { newName })).changes[URI]);
  /** Completes at the end of `line`, which is put after the call in the loop. */
  async function completions(line: string) {
    const text = SOURCE.replace("    scf.yield", `    ${line}\n$&`);
    return ask(text, "completion", `    ${line}|\n    scf.yield`);
  }
  const labels = async (line: string) => (await completions(line)).map(({ label }) => label);

  it("reports errors as they are typed, and takes them back", async () => {
    expect(await errorsIn(SOURCE)).toEqual([]);
    const { position } = at(SOURCE, "arith.add|f");
    const range = { start: position, end: { ...position, character: position.character + 1 } };
    const [wrong] = await editor.edit("i", range);
    expect([wrong.range.start.line, wrong.severity]).toEqual([2, 1]);
    expect(wrong.message).toMatch(/'arith.addi' op operand 'lhs' must be/);
    expect(await editor.edit("f", range)).toEqual([]);
    expect(await errorsIn(SOURCE.replace("call @twice", "call @gone"))).toEqual([
      expect.stringMatching(/^8: func.call: .*gone/),
    ]);
  });

  it("reports each broken statement once, and none that merely uses one", async () => {
    const text = SOURCE.replace("%x, %x : !row", "%x,\n  %next = arith.negf %sum : !row")
      .replace("func.call", "func.cal")
      .replace("%last :", "%lsat :");
    expect(await errorsIn(text)).toEqual([
      "3: : this statement is not finished",
      "9: func.cal: custom op 'func.cal' is unknown; did you mean 'func.call'?",
      "14: %lsat: use of undeclared SSA value name '%lsat'; did you mean '%last'?",
    ]);
    expect(await errorsIn(SOURCE.replace("4xf32>", "4xf32"))).toHaveLength(1);
    expect(await places(text, "definition", "scf.yield %s|um")).toEqual(["9: %sum"]);
  });

  it("places an error after a byte order mark and wide characters, and says nothing twice", async () => {
    const text = '\uFEFFfunc.func @f(%x: i32) attributes {a = "é🙂"} { %y = arith.negf %x : i32\r\nreturn }';
    expect(await errorsIn(text)).toEqual([expect.stringMatching(/^1: arith.negf: /)]);
    const open = await errorsIn("func.func @f() { scf.execute_region { scf.execute_region {");
    expect(open).toEqual([expect.stringContaining("expected '}'")]);
  });

  it("honours split markers and expected errors, with either line end", async () => {
    const text = `${SOURCE}// -----\n${SOURCE}// -----
func.func @expected() {
  // expected-error @+1 {{undeclared}}
  return %nothing : i32
}
// -----
// expected-error @+1 {{something else}}
func.func @unexpected(%x: i33x)`;
    for (const saved of [text, text.replaceAll("\n", "\r\n")])
      expect(await errorsIn(saved)).toEqual([expect.stringMatching(/^37: i33x: unknown type/)]);
    expect(await places(text, "references", "func.func private @tw|ice")).toEqual(["2: @twice", "8: @twice"]);
  });

  it.each([
    ["scf.yield %s|um", "8: %sum"],
    ["return |%sum", "3: %sum"],
    ["@twice(%a|)", "7: %a"],
    ["^end(%|r#0", "7: %r"],
    ["^end(%|x :", "6: %x"],
    ["%c, ^e|nd", "12: ^end"],
    ["call @t|wice", "2: @twice"],
    ["%last: !r|ow", "1: !row"],
  ])("goes from %s to its definition", async (near, definition) => {
    expect(await places(SOURCE, "definition", near)).toEqual([definition]);
  });

  it("finds references, highlights and the outline", async () => {
    expect(await places(SOURCE, "references", "@main(%|x")).toEqual(["6: %x", "7: %x", "11: %x"]);
    expect(await places(SOURCE, "references", "@main(%|x", false)).toEqual(["7: %x", "11: %x"]);
    expect(await places(SOURCE, "documentHighlight", "for %|i")).toEqual(["7: %i", "9: %i"]);
    const outline = await editor.ask("documentSymbol");
    expect(outline.map(({ name, range }) => [name, range.end.line + 1])).toEqual([
      ["@twice", 5],
      ["@main", 14],
    ]);
  });

  it("renames one name and no other of its spelling", async () => {
    expect(await renamed(SOURCE, "yield %|sum", "%next")).toBe(
      SOURCE.replace("%sum = func", "%next = func").replace("yield %sum", "yield %next"),
    );
    expect(await renamed(SOURCE, "%|r:2", "both")).toBe(SOURCE.replace(/%r\b/g, "%both"));
    expect(await renamed(SOURCE, "@t|wice", "two times")).toBe(SOURCE.replaceAll("@twice", '@"two times"'));
    expect(await renamed(SOURCE, "!|row", "line")).toBe(SOURCE.replaceAll("!row", "!line"));
    const broken = SOURCE.replace("arith.addf", "arith.");
    expect(await renamed(broken, "(%|x", "y")).toBe(
      broken.replace("%x: !row)", "%y: !row)").replace("%x, %x", "%y, %y"),
    );
    const nested =
      'module @m { "func.func"() <{sym_name = "f", function_type = () -> ()}> ({}) : () -> () }\nfunc.func private @f() attributes {my.peer = @m::@f}';
    expect(await renamed(nested, "::@|f", "g")).toBe(nested.replace('"f"', '"g"').replace("::@f", "::@g"));
    expect(await ask(SOURCE, "prepareRename", "%|last")).toMatchObject({ placeholder: "last" });
  });

  it("refuses a name that is taken or invalid", async () => {
    await expect(renamed(SOURCE, "yield %|sum", "n")).rejects.toThrow("'%n' is taken");
    await expect(renamed(SOURCE, "%|c:", "sum")).rejects.toThrow("'%sum' is taken");
    await expect(renamed(SOURCE, "%|c:", "a b")).rejects.toThrow("not a valid name");
    expect(await errorsIn(await renamed(SOURCE, "%|last", "sum"))).toEqual([]);
  });

  it("completes on a half-typed line", async () => {
    expect(await labels("%y = arith.addf %")).toEqual(["%sum", "%k", "%a", "%i", "%c", "%n", "%x"]);
    expect(await labels("func.call @")).toEqual(["@main", "@twice"]);
    expect(await labels("%y = tile.alloc : !")).toEqual(expect.arrayContaining(["!row", "!tile.shared"]));
    expect(await labels("%y = tile.splat %n : tensor<4xb")).toContain("bf16");
    expect(await labels("%y = arith.addf %a, %a f")).toEqual(["fastmath"]);
    expect(await labels("// tile.")).toEqual([]);
    const gemm = (await completions("%y = tile.ge")).find(({ label }) => label === "tile.gemm");
    expect(gemm.textEdit.range.start.character).toBe("    %y = ".length);
    const { documentation } = await editor.connection.sendRequest("completionItem/resolve", gemm);
    expect(documentation.value).toContain(gemm.detail);
  });

  it("shows an op's summary and a value's type", async () => {
    expect(await hover(SOURCE, "arith.a|ddf")).toContain("Float sum.");
    expect(await hover(SOURCE, "%|r#0")).toMatch(
      /^```mlir\n%r#0 : tensor<4xf32>\n```\n\nA result of `scf.for`/,
    );
    expect(await hover(SOURCE, "%|k")).toContain("%k : index");
    expect(await hover(SOURCE, "call @|twice")).toContain("func.func private @twice(%x: !row) -> !row\n");
    expect(await hover(SOURCE, "st|ep")).toBeUndefined();
  });

  it("shows layouts and the schedule's findings once a target is set", async () => {
    const text = readFileSync("examples/gemm.mlir", "utf8").replace(
      "%acc transpose_b : tensor<128x256xf32>",
      "%acc transpose_b : tensor<128x256xf32>\n      %seen = tile.load %C[%m, %k] : tensor<8x8xbf16>\n      tile.store %seen to %C[%k, %m]",
    );
    expect(await hover(text, "%|sum")).not.toContain("sm_90a");
    await editor.connection.sendNotification("workspace/didChangeConfiguration", {
      settings: { tile: { target: "sm_90a" } },
    });
    const findings = reported(text, await editor.diagnostics((all) => all.length > 0));
    expect(findings).toContainEqual(expect.stringMatching(/^9: tile.grid: .*warps[\s\S]*wgmma 128x256x64/));
    expect(findings).toContainEqual(expect.stringMatching(/^13: scf.for: [\s\S]*bound by/));
    expect(findings).toContain("17: tile.load: this load blocks: the grid also writes what it reads");
    const layoutAt = async (near: string) => (await editor.ask("hover", at(text, near))).contents.value;
    expect(await layoutAt("%|next")).toMatch(
      /On sm_90a: in registers, 128 elements for each thread. Lanes lie 8x4, and warps 8x1[\s\S]*#tile.layout</,
    );
    expect(await layoutAt("%|b =")).toContain("in shared memory, with a 128-byte swizzle");

    const huge = text.replaceAll("256x64", "256x6400").replaceAll("128x64", "128x6400");
    await editor.edit(huge);
    expect(reported(huge, await editor.diagnostics((all) => all.length > 0)).join()).toContain(
      "shared memory",
    );
  });
});

describe("a plugin's op", () => {
  const text = readFileSync("plugins/quant/test/requantize.mlir", "utf8");

  it("is known in a trusted workspace, also when compiling", async () => {
    const editor = await new Editor().start({ trusted: true, plugins: ["plugins/quant"], target: "sm_80" });
    expect(await editor.edit(text)).toEqual([]);
    expect((await editor.ask("hover", at(text, "= quant.de|quantize"))).contents.value).toContain(
      "- operand `",
    );
    const compiled = await editor.diagnostics((all) => all.length > 0);
    expect(new Set(compiled.map(({ source }) => source))).toEqual(new Set(["schedule"]));
    await editor.stop();
  });

  it("is unknown elsewhere, whatever the settings say", async () => {
    const editor = await new Editor().start({ plugins: ["plugins/quant"] });
    await editor.connection.sendNotification("workspace/didChangeConfiguration", {
      settings: { tile: { trusted: true, plugins: ["plugins/quant"], target: "sm_90" } },
    });
    expect((await editor.edit(text))[0].message).toContain("'quant' is not registered");
    expect(editor.messages.join()).toMatch(/not trusted.*not trusted.*unknown target 'sm_90'/);
    await editor.stop();
  });
});
