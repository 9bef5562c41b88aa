/** `npm run bench:scaling`: how time and memory grow when an input is ten times as large. */
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const folder = mkdtempSync(join(tmpdir(), "tile-scaling-"));
const gemm = readFileSync("examples/gemm.mlir", "utf8");

function repeat(count: number, line: (i: number) => string): string {
  return Array.from({ length: count }, (_, i) => line(i)).join("\n");
}

/** Each step goes through shared memory, reduces across warps and loops, so that every analysis has work to do. */
function longFunction(steps: number): string {
  const step = (i: number): string => `
    %s${i} = tile.alloc : !tile.shared<16x64xf32>
    tile.copy %X[${16 * i}, 0] to %s${i}
    %x${i} = tile.load %s${i} : !t
    %r${i} = tile.reduce max %x${i} dim(0) : tensor<64xf32>
    %b${i} = tile.broadcast %r${i} dim(0) : !t
    %v${i + 1} = scf.for %k = %c0 to %n step %c1 iter_args(%v = %v${i}) -> (!t) {
      %next = math.fma %v, %b${i}, %x${i} : !t
      scf.yield %next : !t
    }
    tile.store %v${i + 1} to %Y[${16 * i}, 0]`;
  return `!t = tensor<16x64xf32>
func.func @long(%X: memref<?x64xf32>, %Y: memref<?x64xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.grid (%block) to (1) step (1) warps(4) {
    %v0 = arith.constant dense<1.0> : !t
    ${repeat(steps, step)}
  }
  return
}`;
}

function compile(source: string): string[] {
  const file = join(folder, "input.mlir");
  writeFileSync(file, source);
  return ["dist/tile-opt.js", file, "--target=sm_90a", "--emit=ptx", "-o", join(folder, "output.ptx")];
}

function simulate(blocks: number): string[] {
  const rows = 128 * blocks;
  const args = [`A=random:${rows}x128`, "B=random:256x128", `C=zeros:${rows}x256`].flatMap((value) => [
    "--arg",
    value,
  ]);
  return ["dist/tile-run.js", "examples/gemm.mlir", "--target=sm_80", ...args];
}

const cases: { name: string; usual: number; command: (size: number) => string[] }[] = [
  { name: "a long function, in steps of 9 ops", usual: 50, command: (size) => compile(longFunction(size)) },
  {
    name: "many functions, each a GEMM",
    usual: 10,
    command: (size) => compile(repeat(size, (i) => gemm.replace("@gemm", `@gemm${i}`))),
  },
  { name: "a simulated grid, in blocks", usual: 16, command: simulate },
];

const REPORT =
  "data:text/javascript,process.on('exit', () => console.log(JSON.stringify(process.resourceUsage())))";

function measure(command: readonly string[]): { seconds: number; megabytes: number } {
  const { status, stdout, stderr } = spawnSync(process.execPath, ["--import", REPORT, ...command], {
    encoding: "utf8",
  });
  if (status !== 0) throw new Error(`${command.join(" ")} failed:\n${stderr}`);
  const usage: NodeJS.ResourceUsage = JSON.parse(stdout.trim().split("\n").at(-1) ?? "");
  return { seconds: (usage.userCPUTime + usage.systemCPUTime) / 1e6, megabytes: usage.maxRSS / 1024 };
}

console.log("| Input | Sizes | CPU time | Peak memory |\n|---|---|---|---|");
for (const { name, usual, command } of cases) {
  const [small, large] = [usual, 10 * usual].map((size) => measure(command(size)));
  const time = `${small.seconds.toFixed(1)} s, ${large.seconds.toFixed(1)} s: ${(large.seconds / small.seconds).toFixed(1)}x`;
  const memory = `${small.megabytes.toFixed(0)} MB, ${large.megabytes.toFixed(0)} MB: ${(large.megabytes / small.megabytes).toFixed(1)}x`;
  console.log(`| ${name} | ${usual}, ${10 * usual} | ${time} | ${memory} |`);
}
rmSync(folder, { recursive: true });
