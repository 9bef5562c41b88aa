/** Files as people save them give the result of clean ones, and names from the input stay text. */
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { formatNpy } from "../numerics/index.ts";
import { build, HostTensor, tensorFromNpy } from "../runtime/index.ts";
import { checkKernel, example } from "./harness/check-kernel.ts";
import { userProject } from "./harness/project.ts";

/** With a byte order mark, a non-ASCII comment, no final newline, and tabs where the format allows them. */
function saved(text: string, comment: string | undefined, lineEnd: string): string {
  const lines = (comment === "#" ? text : text.replaceAll("  ", "\t")).trimEnd().split("\n");
  return `\uFEFF${[...(comment ? [`${comment} Größe 大小 🙂`] : []), ...lines].join(lineEnd)}`;
}

const ptx = `.version 8.0
.target sm_80
.address_size 64
.visible .entry seven(.param .u64 out) {
  .reg .b64 address;
  ld.param.u64 address, [out];
  st.global.u32 [address], 7;
  ret;
}`;

const launch = {
  kernel: "seven",
  grid: [1, 1, 1],
  block: [1, 1, 1],
  buffers: { out: { dtype: "i32", shape: [1], input: "in put.npy" } },
  params: [{ buffer: "out" }],
};

const litTest = `// RUN: tile-opt %s --cse \\
// RUN:   | tile-filecheck %s
// CHECK: func.func @handoff
// CHECK-NEXT: %ready = arith.constant 10
${example("handoff")}`;

describe.each([
  ["CRLF", "\r\n"],
  ["CR", "\r"],
])("a project saved with %s, in a folder with spaces", (_, lineEnd) => {
  it("works with every command", () => {
    const file = (text: string, comment?: string) => saved(text, comment, lineEnd);
    const project = userProject({
      "my work/a test.mlir": file(litTest, "//"),
      "my work/a pipeline.yaml": file("version: 1\npasses:\n  - tile-to-llvm: { target: sm_80 }\n", "#"),
      "my work/a space.yaml": file("kernel: a test.mlir\ncases:\n  - in: random\n", "#"),
      "my work/a kernel.ptx": file(ptx, "//"),
      "my work/a launch.json": file(JSON.stringify(launch, null, 2)),
      "my work/bad.mlir": file("func.func @f() {\n  nonsense\n}", "//"),
    });
    const run = (command: string) => project.run(`cd 'my work' && ${command}`);
    const folder = run("pwd").stdout.trim();
    writeFileSync(
      `${folder}/in put.npy`,
      formatNpy({ dtype: "i4", shape: [1], bytes: Uint8Array.of(41, 0, 0, 0) }),
    );
    for (const [command, shown] of [
      [
        "tile-opt 'a test.mlir' --pipeline-file='a pipeline.yaml' --target=sm_80 --emit=cubin -o 'a kernel.cubin' && head -c 4 'a kernel.cubin'",
        "ELF",
      ],
      ["tile-sim 'a kernel.ptx' --launch='a launch.json' --save 'out=out put.npy'", ""],
      ["tile-run 'a test.mlir' --arg 'in=out put.npy'", "out: 1 i32 [8]"],
      ['tile-lit "a test.mlir"', "1 passed"],
      ["tile-tune 'a space.yaml' --check-only", "1 of 1 candidates"],
    ]) {
      expect(run(command), command).toMatchObject({ status: 0, stdout: expect.stringContaining(shown) });
    }
    expect(run("tile-opt bad.mlir").stdout).toMatch(/^bad.mlir:3:2: error: .*\n\tnonsense\n\t\^\n$/);
  });
});

it("reads an array in Fortran order with big-endian elements", () => {
  const data = Buffer.from(Float64Array.of(1, 4, 2, 5, 3, 6).buffer).swap64();
  const clean = Buffer.from(formatNpy({ dtype: "f8", shape: [2, 3], bytes: data })).toString("latin1");
  const file = Buffer.from(
    clean.replace("'<f8', 'fortran_order': False", "'>f8', 'fortran_order': True "),
    "latin1",
  );
  expect(tensorFromNpy(file, "bf16").toArray()).toEqual([1, 2, 3, 4, 5, 6]);
});

describe("names and strings stay text", () => {
  const text = `MARK"'\\ %s%n */ ??/ </script><img src=x> """\n#MARK \${1} {0} é`;
  const quoted = `"${[...Buffer.from(text)].map((byte) => `\\${byte.toString(16).padStart(2, "0")}`).join("")}"`;
  const func = (name: string) => `func.func @${name}(%lambda: memref<1xi32>, %torch: i32, %int: i1) {
    cf.assert %int, ${quoted}
    tile.grid (%None) to (1) step (1) warps(1) {
      tile.print ${quoted}, %torch loc(${quoted}:1:1)
      tile.set %torch to %lambda[0]
    }
    return
  }\n`;
  const source = ["class", "torch", quoted].map(func).join("");

  it("in PTX", () => {
    const args = { lambda: HostTensor.zeros("i32", [1]), torch: 5, int: true };
    const { printed, ptx } = checkKernel(source, { target: "sm_90a", entry: text, args });
    expect(printed).toBe(`${text} 5\n`);
    expect(ptx).toMatch(/^[\n\t -~]*$/);
  });

  it.each(["python", "cutedsl"])("in the %s module", async (emit) => {
    const [{ contents }] = await build(source, { target: "sm_90a", emit, cache: false });
    const inspect = `import ast, json, sys
nodes = list(ast.walk(ast.parse(sys.stdin.read())))
print(json.dumps([[n.id for n in nodes if isinstance(n, ast.Name)], [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)], [n.name for n in nodes if isinstance(n, ast.FunctionDef)]]))`;
    const [variables, strings, functions] = JSON.parse(
      execFileSync("python3", ["-c", inspect], { input: contents, encoding: "utf8" }),
    );
    expect(variables).not.toContain("MARK");
    expect(strings).toContain(text);
    expect(functions).toEqual(expect.arrayContaining(["class_", "torch_"]));
    expect(functions).not.toContain("torch");
  });

  // runtime/launchers.test.ts compiles and runs such a header.
  it("in the C header", async () => {
    const [{ contents }] = await build(source, { target: "sm_90a", emit: "c", cache: false });
    expect(contents).toContain(
      "tile_status class_launch(CUstream stream, tile_tensor arg_lambda, int32_t arg_torch, int arg_int)",
    );
    for (const piece of ['MARK"', "%n", "??/", "#MARK", "</script>"]) expect(contents).not.toContain(piece);
  });

  it("in the trace page", () => {
    const { run } = userProject({ "<img src=y>.mlir": `// ${text.replace("\n", " ")}\n${source}` });
    expect(run("tile-opt '<img src=y>.mlir' --cse --trace=t.html").status).toBe(0);
    expect(run("grep -c -F -e '<img' t.html").stdout).toBe("0\n");
  });
});
