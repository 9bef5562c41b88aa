import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { afterAll, describe, expect, it } from "vitest";

const folder = mkdtempSync(join(tmpdir(), "tile-opt-"));
afterAll(() => rmSync(folder, { recursive: true }));

const gemm = readFileSync("examples/gemm.mlir", "utf8");

function tileOpt(source: string | Uint8Array, ...args: string[]) {
  writeFileSync(join(folder, "in.mlir"), source);
  return spawnSync(process.execPath, [resolve("dist/tile-opt.js"), ...args], {
    cwd: folder,
    encoding: "utf8",
  });
}

describe("bad input", () => {
  const compile = ["in.mlir", "--target=sm_90a", "--emit=ptx"];
  it.each([
    [
      "syntax",
      gemm.replace("to %a", "%a"),
      compile,
      1,
      /^in.mlir:14:\d+: error: expected 'to'.*\n.*tile.copy.*\n +\^/,
    ],
    [
      "types",
      gemm.replace("shared<256x64", "shared<256x32"),
      compile,
      1,
      /^in.mlir:16:\d+: error: 'tile.gemm'.*32/,
    ],
    [
      "an op",
      gemm.replace("tile.gemm", "tile.gem"),
      compile,
      1,
      /^in.mlir:16:\d+: error: .*did you mean 'tile.gemm'/,
    ],
    [
      "shared memory",
      gemm.replaceAll("x64xbf16", "x512xbf16"),
      compile,
      1,
      /^in.mlir:\d+:\d+: error: .*shared memory/,
    ],
    ["bytecode", Buffer.from("ML\xefR\x0d", "latin1"), compile, 1, /is MLIR bytecode/],
    ["an encoding", Buffer.from(`\ufeff${gemm}`, "utf16le"), compile, 1, /'in.mlir' is not UTF-8/],
    ["a pass", gemm, ["in.mlir", "--canonicalise"], 2, /did you mean '--canonicalize'/],
    ["a flag", gemm, ["in.mlir", "--taget", "sm_90a"], 2, /did you mean '--target'/],
    [
      "an option",
      gemm,
      ["in.mlir", "--tile-to-llvm=traget=sm_90a"],
      2,
      /no option 'traget'; did you mean 'target'/,
    ],
    ["a target", gemm, ["in.mlir", "--target=sm_90"], 2, /unknown target 'sm_90'.*did you mean 'sm_90a'/],
    ["two targets", gemm, [...compile, "--tile-to-llvm=target=sm_80"], 2, /the pipeline compiles for sm_80/],
    ["no target", gemm, ["in.mlir", "--emit=ptx"], 2, /--target/],
    ["a format", gemm, ["in.mlir", "--emit=pxt"], 2, /did you mean 'ptx'/],
    ["a file", gemm, ["missing.mlir"], 2, /cannot read 'missing.mlir': no such file/],
    [
      "a pipeline file",
      "- cse\n- inlin",
      ["--pipeline-file=in.mlir"],
      2,
      /^in.mlir:2:3: error: .*did you mean 'inline'/,
    ],
  ])("%s: names the cause, and leaves the output file alone", (_, source, args, status, message) => {
    writeFileSync(join(folder, "out"), "earlier output");
    const result = tileOpt(source, ...args, "-o", "out");
    expect(result).toMatchObject({ status, stdout: "", stderr: expect.stringMatching(message) });
    expect(result.stderr).not.toMatch(/^\s+at /m);
    expect(readFileSync(join(folder, "out"), "utf8")).toBe("earlier output");
    expect(readdirSync(folder).sort()).toEqual(["in.mlir", "out"]);
  });
});

it("gives the same PTX for a file saved on Windows, and for its own dumped pipeline", () => {
  const { stdout, stderr } = tileOpt(
    gemm,
    "in.mlir",
    "--target=sm_90a",
    "--emit=ptx",
    "--dump-pass-pipeline",
  );
  expect(stdout).toContain("wgmma");
  const windows = `\ufeff${gemm.replaceAll("\n", "\r\n")}`;
  expect(tileOpt(windows, "in.mlir", `--pass-pipeline=${stderr.split("\n")[1]}`, "--emit=ptx").stdout).toBe(
    stdout,
  );
});

it("keeps its exit status when nobody reads the diagnostics", () => {
  writeFileSync(join(folder, "in.mlir"), "nonsense\n// -----\n".repeat(3000));
  const script = `"$0" "$1" in.mlir --split-input-file 2>&1 >/dev/null | true; exit \${PIPESTATUS[0]}`;
  const { status } = spawnSync("bash", ["-c", script, process.execPath, resolve("dist/tile-opt.js")], {
    cwd: folder,
  });
  expect(status).toBe(1);
});
