import { expect, it } from "vitest";
import { userProject } from "../harness/project.ts";

const kernel = (type, body) => `
func.func @k(%X: memref<128x${type}>, %Y: memref<128x${type}>) {
  tile.grid (%i) to (128) step (128) warps(4) {
    ${body}
  }
  return
}`;
const mapped = (type, op) =>
  kernel(type, `%x = tile.load %X[%i] : tensor<128x${type}>\n%y = ${op} %x\ntile.store %y to %Y[%i]`);

const plugin = (fields) => `
import * as core from "tile-opt";
import { arith, llvm } from "tile-opt/dialects";
import { interpreterRule, Tile } from "tile-opt/interpreter";
import { NeedsFeatures } from "tile-opt/lowering";
import { MemoryAccesses, MemoryRegion, resolved, resolveRegion } from "tile-opt/memory";

const unary = (name) => core.defineOp({
  name, summary: name, operands: { x: core.AnyType }, results: { result: core.AnyType },
  traits: [core.Pure, core.Elementwise], format: "$x attr-dict", inferResults: ({ x }) => ({ result: x.type }),
});
const [Not, Twice, Square, Fancy] = ["not", "twice", "square", "fancy"].map((name) => unary("my." + name));
NeedsFeatures.attach(Fancy, () => ["wgmma"]);
const Touch = core.defineOp({ name: "my.touch", summary: "", operands: { at: MemoryRegion(["shared"]) }, format: "$at attr-dict" });
MemoryAccesses.attach(Touch, ({ at }) => [{ kind: "write", region: resolved(resolveRegion(at)) }]);

const to = (root, build) => core.defineConversion({ name: root.name, root, rewrite: ({ x }, r) => core.replaceWith(build(x, r).result) });
const patterns = [
  to(Not, (x, r) => r.create(llvm.InlineAsmOp, { inputs: [x], asm_string: "not.b32 $0, $1;", constraints: "=r,r", result: x.type })),
  to(Twice, (x, r) => r.create(llvm.FAddOp, { lhs: x, rhs: x })),
  to(Square, (x, r) => r.create(arith.MulFOp, { lhs: x, rhs: x })),
  core.defineConversion({ name: "touch", root: Touch, rewrite: () => core.erase() }),
];
const lower = core.definePass({ name: "my-lower", summary: "", run: (op) => core.applyConversion(op, { patterns }) });
const say = (name) => core.definePass({ name, summary: "", run: (op) => op });
const rule = (op, f) => interpreterRule(op, ({ x }, agent) => [Tile.generate(x.type, (i) => f(agent.tile(x).elements[i]))]);
export default core.definePlugin({
  name: "my",
  dialects: [core.defineDialect({ name: "my", summary: "", operations: [Not, Twice, Square, Fancy, Touch] })],
  implementations: [rule(Not, (x) => ~x), rule(Twice, (x) => 2 * x), rule(Square, (x) => x * x)],
  extensions: { thread: [lower] },
  ${fields}
});`;

function project(source, fields = "") {
  const { run } = userProject({ "my.js": plugin(fields), "k.mlir": source });
  return (command, ...flags) => run(`${command} k.mlir --load-dialect-plugin=./my.js ${flags.join(" ")}`);
}

it.each([
  ["inline PTX", mapped("i32", "my.not")],
  ["an llvm op that the chip lacks", mapped("bf16", "my.twice")],
  ["arith", mapped("f32", "my.square")],
])("a plugin lowers its op to %s at the thread point", (_, source) => {
  expect(project(source)("tile-run", "--target=sm_80", "--check")).toMatchObject({ status: 0 });
});

it.each(["ptx", "cutedsl", "upstream-llvm"])("a plugin's inline PTX reaches %s", (backend) => {
  const { stdout } = project(mapped("i32", "my.not"))("tile-opt", "--target=sm_90a", `--emit=${backend}`);
  expect(stdout).toMatch(/not\.b32 [%$]\w+, [%$]\w+;/);
});

it("an op on a shared buffer lasts until the thread point, with its barriers", () => {
  const barriers = (middle) => {
    const body = `%a = tile.alloc : !tile.shared<128xf32>
      %x = tile.load %X[%i] : tensor<128xf32>\ntile.store %x to %a\n${middle}
      %y = tile.load %a : tensor<128xf32>\ntile.store %y to %Y[%i]`;
    const { stdout, status } = project(kernel("f32", body))("tile-opt", "--target=sm_80", "--emit=ptx");
    expect(status).toBe(0);
    return stdout.match(/bar(rier)?\.sync/g)?.length ?? 0;
  };
  expect([barriers(""), barriers("my.touch %a")]).toEqual([0, 2]);
});

it("a plugin's op states the chip features that it needs", () => {
  const { stdout } = project(mapped("f32", "my.fancy"))("tile-opt", "--target=sm_80", "--emit=ptx");
  expect(stdout).toMatch(/k\.mlir:5:\d+: error: 'my.fancy' op needs wgmma, which sm_80 lacks/);
});

it("a plugin's passes run beside a named pass", () => {
  const fields =
    'before: { "tile-insert-syncs": [say("early")] }, after: { "tile-insert-syncs": [say("late")] },';
  const { stdout } = project(mapped("i32", "my.not"), fields)(
    "tile-opt",
    "--target=sm_80",
    "--tile-to-llvm",
    "--dump-pass-pipeline",
  );
  expect(stdout).toMatch(/,\s*early,\s*tile-insert-syncs,\s*late,/);
});

it("refuses steps beside a pass that does not exist", () => {
  const { stdout } = project("", 'after: { "tile-insert-sync": [] },')("tile-opt");
  expect(stdout).toMatch(
    /beside 'tile-insert-sync', which is not a registered pass; did you mean 'tile-insert-syncs'/,
  );
});

it.each([
  ['before: { cse: say("early") },', "'before' must be an object that gives a list of passes for each name"],
  ['after: [say("late")],', "'after' must be an object that gives a list of passes for each name"],
  ['extensions: { thread: ["cse"] },', "'extensions' must be an object that gives a list of passes"],
  ["implementations: [() => 1],", "'implementations' must be a list of what interpreterRule"],
  ['dependsOn: "warp",', "'dependsOn' must be a list of names"],
])("refuses a plugin with %s", (fields, message) => {
  expect(project("", fields)("tile-opt").stdout).toContain(message);
});

it("a conversion splits a type in every block and branch of a function", () => {
  const split = `core.definePass({ name: "split", summary: "", run: (op) => core.applyConversion(op, {
    patterns: core.functionSignaturePatterns, convertType: (type) => type === core.i64 ? [core.i32, core.i32] : undefined,
  }) })`;
  const source = `
func.func @f(%flag: i32, %c: i1, %a: i64, %b: i64) -> i64 {
  cf.cond_br %c, ^left(%a : i64), ^right(%b, %a : i64, i64)
^left(%x: i64):
  cf.br ^end(%x : i64)
^right(%y: i64, %z: i64):
  cf.switch %flag : i32, [default: ^end(%y : i64), 1: ^left(%z : i64), 2: ^right(%z, %y : i64, i64)]
^end(%r: i64):
  return %r : i64
}`;
  const { stdout, status } = project(source, `passes: [${split}],`)("tile-opt", "--split");
  expect(status).toBe(0);
  expect(stdout).not.toMatch(/i64|cast/);
  expect(stdout).toMatch(/2: \^\w+\(%z\w*, %z\w*, %y\w*, %y\w* : i32, i32, i32, i32\)/);
});

it.each([true, false])("a copy uses TMA if a plugin's op says that its column is aligned (%s)", (known) => {
  const aligned = `
import * as core from "tile-opt";
import { arith } from "tile-opt/dialects";
import { interpreterRule } from "tile-opt/interpreter";
const Start = core.defineOp({
  name: "my.start", summary: "", operands: { x: core.AnyType }, results: { result: core.AnyType },
  traits: [core.Pure], format: "$x attr-dict", inferResults: ({ x }) => ({ result: x.type }),
});
if (${known}) core.InfersRanges.attach(Start, ({ result }) => (ranges) => ranges.set(result, { min: 0n, max: 4096n, divisor: 64 }));
const patterns = [core.defineConversion({ name: "start", root: Start, rewrite: ({ x }, r) => core.replaceWith(x) })];
export default core.definePlugin({
  name: "my",
  dialects: [core.defineDialect({ name: "my", summary: "", operations: [Start] })],
  extensions: { distributed: [core.definePass({ name: "my-lower", summary: "", run: (op) => core.applyConversion(op, { patterns }) })] },
});`;
  const source = `
func.func @k(%X: memref<64x4096xf16>, %Y: memref<64x64xf16>, %column: index) {
  tile.grid (%i) to (1) step (1) warps(4) {
    %start = my.start %column
    %buffer = tile.alloc : !tile.shared<64x64xf16>
    tile.copy %X[0, %start] to %buffer
    tile.copy %buffer to %Y[0, 0]
  }
  return
}`;
  const { run } = userProject({ "my.js": aligned, "k.mlir": source });
  const result = run("tile-opt k.mlir --load-dialect-plugin=./my.js --target=sm_90a --emit=ptx");
  expect(result.status).toBe(0);
  expect(/cp\.async\.bulk\.tensor.2d.shared/.test(result.stdout)).toBe(known);
});
