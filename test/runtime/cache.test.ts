import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { requirePtxas } from "../../backends/cubin/ptxas.ts";
import { packageFile } from "../../backends/package-file.ts";
import { ArtifactCache } from "../../runtime/cache.ts";
import { build, compile, output } from "../../runtime/index.ts";
import { example } from "../harness/check-kernel.ts";

let folder: string;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), "tile-cache-"));
});
afterEach(() => {
  vi.unstubAllEnvs();
  rmSync(folder, { recursive: true });
});

const entries = () => readdirSync(folder).filter((name) => name.endsWith(".entry"));

const FILL = `func.func @fill(%out: memref<4xi32>) {
  %value = arith.constant VALUE : i32
  tile.grid (%i) to (1) step (1) warps(1) {
    tile.fill %out with %value
  }
  return
}`;
const fill = (value: number) => FILL.replace("VALUE", `${value}`);

/** Routes ptxas through a script, and gives a function that counts its runs. */
function countPtxasRuns(): () => number {
  const [script, log] = ["ptxas", "runs"].map((name) => join(folder, name));
  writeFileSync(log, "");
  writeFileSync(script, `#!/bin/sh\nprintf x >> '${log}'\nexec '${requirePtxas()}' "$@"\n`, { mode: 0o755 });
  vi.stubEnv("TILE_PTXAS", script);
  return () => readFileSync(log).length;
}

it("starts no ptxas on a hit, and misses when any input differs", async () => {
  const runs = countPtxasRuns();
  const options = { target: "sm_80", emit: "cubin", cache: { folder } };
  const first = await build(fill(1), options);
  expect(await build(fill(1), options)).toEqual(first);
  expect(runs()).toBe(1);
  await build(fill(2), options);
  await build(fill(1), { ...options, target: "sm_90a" });
  await build(fill(1), { ...options, pipeline: "cse,tile-to-llvm" });
  await build(fill(1), { ...options, plugins: [{ name: "mine" }] });
  utimesSync(join(folder, "ptxas"), 1, 1);
  await build(fill(1), options);
  expect(runs()).toBe(6);
});

it("repeats diagnostics on a hit", () => {
  const [cold, warm] = [0, 1].map(() => {
    const messages: string[] = [];
    compile(example("transpose"), {
      device: "sim",
      specialize: false,
      cache: { folder },
      onDiagnostic: ({ message }) => messages.push(message),
    });
    return messages;
  });
  expect(cold).not.toEqual([]);
  expect(warm).toEqual(cold);
  expect(entries()).toHaveLength(1);
});

it("rebuilds an entry that is cut short, altered or another key's", () => {
  const run = (value: number) =>
    compile(fill(value), { device: "sim", cache: { folder } })(output())[0].toArray();
  run(1);
  const other = readFileSync(join(folder, entries()[0]));
  rmSync(join(folder, entries()[0]));
  run(77);
  const path = join(folder, entries()[0]);
  const whole = readFileSync(path);
  for (const damaged of [
    whole.subarray(0, 100),
    Buffer.from(whole.toString("latin1").replace("77", "78"), "latin1"),
    other,
  ]) {
    writeFileSync(path, damaged);
    expect(run(77)).toEqual([77, 77, 77, 77]);
    expect(readFileSync(path)).toEqual(whole);
  }
});

it("evicts the least recently used entries and abandoned files, and nothing else", () => {
  const cache = new ArtifactCache({ folder, maxBytes: 2500 });
  const keys = [0, 1, 2].map((i) => cache.keyOf(i));
  const abandoned = `${keys[0]}.${crypto.randomUUID()}.tmp`;
  for (const name of [abandoned, "notes.txt"]) writeFileSync(join(folder, name), "x");
  for (const key of keys.slice(0, 2)) cache.write(key, [{ name: "a", contents: new Uint8Array(1000) }]);
  for (const name of readdirSync(folder)) utimesSync(join(folder, name), 1, 1);
  cache.read(keys[0]);
  cache.write(keys[2], [{ name: "a", contents: new Uint8Array(1000) }]);
  expect(readdirSync(folder).sort()).toEqual([`${keys[0]}.entry`, `${keys[2]}.entry`, "notes.txt"].sort());
});

it("compiles without a usable folder", () => {
  writeFileSync(join(folder, "file"), "");
  const kernel = compile(fill(5), { device: "sim", cache: { folder: join(folder, "file", "cache") } });
  expect(kernel(output())[0].toArray()).toEqual([5, 5, 5, 5]);
});

it("compiles in the background, into the entry that the calling thread then reads", () => {
  const script = `
    import { compileAsync, output } from "${pathToFileURL(packageFile("dist/exports/runtime.js"))}";
    import { readdirSync } from "node:fs";
    const options = { device: "sim", cache: { folder: "." } };
    const pending = compileAsync(process.argv[1], options);
    console.log(readdirSync(".").length);
    console.log((await pending)(output())[0].toArray()[0], readdirSync(".").length);
    await compileAsync("nonsense", options).catch((error) => console.log(error.name));`;
  const printed = execFileSync(process.execPath, ["--input-type=module", "-e", script, fill(9)], {
    cwd: folder,
    encoding: "utf8",
  });
  expect(printed).toBe("0\n9 1\nDiagnosticError\n");
});

it("stays right while eight processes fill it and some are killed", async () => {
  const runs = countPtxasRuns();
  const script = `
    import { build, compile, output } from "${pathToFileURL(packageFile("dist/exports/runtime.js"))}";
    for (const value of process.argv.slice(1)) {
      const source = ${JSON.stringify(FILL)}.replace("VALUE", value);
      const [{ contents }] = await build(source, { target: "sm_80", emit: "cubin" });
      const [out] = compile(source, { device: "sim" })(output());
      console.log(out.toArray()[3], Buffer.from(contents).toString("base64"));
    }`;
  const start = (values: number[]) =>
    spawn(process.execPath, ["--input-type=module", "-e", script, ...values.map(String)], {
      env: { ...process.env, TILE_CACHE_DIR: folder },
      stdio: ["ignore", "pipe", "inherit"],
    });
  const linesOf = async (child: ReturnType<typeof start>) =>
    (await child.stdout.toArray()).join("").trim().split("\n");
  const writers = Array.from({ length: 8 }, (_, i) => start([0, 1 + (i % 4), 5]));
  const killings = writers.slice(0, 4).map(async (child, i) => {
    await once(child.stdout, "data");
    setTimeout(() => child.kill("SIGKILL"), 40 * i);
    await once(child, "close");
  });
  const survivors = await Promise.all(writers.slice(4).map(linesOf));
  await Promise.all(killings);
  const values = [0, 1, 2, 3, 4, 5];
  const right: string[] = [];
  for (const value of values) {
    const [{ contents }] = await build(fill(value), { target: "sm_80", emit: "cubin", cache: false });
    right.push(`${value} ${Buffer.from(contents).toString("base64")}`);
  }
  expect(survivors).toEqual([1, 2, 3, 4].map((value) => [right[0], right[value], right[5]]));
  const before = runs();
  expect(await linesOf(start(values))).toEqual(right);
  expect(runs()).toBe(before);
});
