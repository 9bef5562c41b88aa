import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { onTestFinished } from "vitest";
import { writeCommands } from "../../tools/tile-lit/shell.ts";

/** A user's folder for the running test, with our commands on PATH. `links` maps its paths to ours. */
export function userProject(files: Record<string, string> = {}, links: Record<string, string> = {}) {
  const root = mkdtempSync(join(tmpdir(), "project-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const [bin, cwd] = [join(root, "bin"), join(root, "project")];
  writeCommands(bin, resolve("dist"), {});
  const pathOf = (name: string) => {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    return join(cwd, name);
  };
  const write = (name: string, text: string) => writeFileSync(pathOf(name), text);
  write("package.json", '{ "type": "module" }');
  for (const [name, text] of Object.entries(files)) write(name, text);
  for (const [name, target] of Object.entries(links)) symlinkSync(resolve(target), pathOf(name));
  const env = { ...process.env, PATH: bin + delimiter + process.env.PATH };
  /** Standard error is merged into `stdout`. */
  const run = (command: string) =>
    spawnSync("bash", ["-o", "pipefail", "-c", `{ ${command}\n} 2>&1`], {
      cwd,
      env,
      input: "",
      encoding: "utf8",
    });
  return { write, run };
}
