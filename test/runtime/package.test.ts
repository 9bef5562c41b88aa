/** The package as users get it, installed into an empty folder. */
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { requirePtxas } from "../../backends/cubin/ptxas.ts";
import { packageFile } from "../../backends/package-file.ts";

const folder = mkdtempSync(join(tmpdir(), "tile-package-"));
const repository = join(folder, "repository");
afterAll(() => rmSync(folder, { recursive: true }));

function shell(cwd: string, command: string): string {
  const env = { ...process.env, TILE_PTXAS: requirePtxas(), TILE_CACHE_DIR: join(folder, "cache") };
  const { status, stdout, stderr } = spawnSync("sh", ["-ec", command], { cwd, env, encoding: "utf8" });
  expect(status, `${command}\n${stdout}${stderr}`).toBe(0);
  return stdout;
}

const program = `
import { type CompiledKernel, compile, compileTuned, HostTensor, output } from "tile-opt/runtime";
import { transpose } from "tile-opt/kernels";
const kernels: CompiledKernel[] = [compile(transpose({ align: 2 }), { device: "sim" }), compileTuned("transpose", { align: 2 }, { device: "sim" })];
for (const kernel of kernels) console.log(kernel(HostTensor.from("bf16", [2, 2], [1, 2, 3, 4]), output([2, 2]))[0].toArray().join());`;

const plugin = `
import { definePass, definePlugin, unitAttr } from "tile-opt";
const mark = definePass({ name: "mark", summary: "Marks.", options: {}, run: (op) => op.withAttribute("my.mark", unitAttr) });
export default definePlugin({ name: "marker", passes: [mark] });`;

// These need the package registry, so only CI or TILE_TEST_INSTALL asks for them.
describe.skipIf(!process.env.TILE_REQUIRE_ORACLES && !process.env.TILE_TEST_INSTALL)("installing", () => {
  beforeAll(() => {
    // A copy, since packing rebuilds the bundles that other tests are running.
    const listed = execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
      cwd: packageFile("."),
      encoding: "utf8",
    });
    for (const name of listed.split("\0").filter((path) => path && existsSync(packageFile(path)))) {
      cpSync(packageFile(name), join(repository, name));
    }
    shell(
      repository,
      "git init -q; git add -A; git -c user.name=test -c user.email=test@example.com commit -qm copy",
    );
  });

  it.each([
    [
      "npm pack",
      `ln -s '${packageFile("node_modules")}' ../repository/; npm pack --silent ../repository; npm install ./tile-opt-*.tgz`,
    ],
    ["a git URL", `npm install 'git+file://${repository}'`],
  ])("works from %s", { timeout: 300_000 }, (name, install) => {
    const project = join(folder, name);
    mkdirSync(project);
    writeFileSync(join(project, "package.json"), '{ "type": "module", "private": true }');
    writeFileSync(join(project, "main.ts"), program);
    writeFileSync(join(project, "plugin.ts"), plugin);
    shell(project, `export npm_config_prefer_offline=true npm_config_audit=false; ${install}`);
    const run = (command: string) =>
      shell(project, `PATH="$PWD/node_modules/.bin:$PATH" E=node_modules/tile-opt/examples; ${command}`);
    expect(
      run("tile-run $E/gemm.mlir --arg A=random:9x16 --arg B=random:8x16 --arg C=zeros:9x8 --check"),
    ).toContain("all 72 elements match");
    expect(run("tile-opt $E/handoff.mlir --load-pass-plugin=./plugin.ts --mark")).toContain("my.mark");
    run(
      "for format in python c cutedsl; do tile-opt $E/handoff.mlir --target=sm_90a --emit=$format -o out; done",
    );
    const types = `--strict --module nodenext --types node --typeRoots '${packageFile("node_modules/@types")}'`;
    expect(run(`'${packageFile("node_modules/.bin/tsc")}' ${types} main.ts plugin.ts; node main.js`)).toBe(
      "1,3,2,4\n1,3,2,4\n",
    );
  });
});
