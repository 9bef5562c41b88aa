/**
 * `npm run plant-faults [-- PATTERN]`: plants each fault, or each whose name matches, in a copy of the source,
 * and checks that the tests catch it.
 */
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { faults } from "./planted-faults.ts";

/** The part of `npm test` that runs compiled kernels. */
const SUITES = ["test/tile", "test/faults", "test/explicit", "test/schedule", "test/generated"];
const LINKED = ["node_modules", ".toolchain"];

const copy = mkdtempSync(join(tmpdir(), "tile-faults-"));
cpSync(".", copy, {
  recursive: true,
  filter: (path) => !LINKED.includes(path) && !/^\.\w/.test(basename(path)),
});
for (const folder of LINKED) symlinkSync(resolve(folder), join(copy, folder));

/** The first test that fails, if one does. */
function firstFailure(): string | undefined {
  const { status, stderr } = spawnSync(
    "node_modules/.bin/vitest",
    ["run", "--bail=1", "--no-color", "--no-cache", ...SUITES],
    {
      cwd: copy,
      encoding: "utf8",
      maxBuffer: 2 ** 28,
    },
  );
  return status === 0
    ? undefined
    : (/FAIL +(.* > .*)/.exec(stderr)?.[1] ?? `no test, but vitest ended with status ${status}`);
}

const chosen = faults.filter(({ name }) => name.match(process.argv[2] ?? ""));
const broken = firstFailure();
let missed = 0;
if (broken) console.error(`error: the tests fail before any fault is planted: ${broken}`);
for (const { name, file, right, wrong } of broken ? [] : chosen) {
  const source = readFileSync(file, "utf8");
  writeFileSync(join(copy, file), source.replace(right, wrong));
  const failure = firstFailure();
  writeFileSync(join(copy, file), source);
  missed += Number(!failure?.includes(" > "));
  console.log(`${name}: ${failure ? `caught by ${failure}` : "NOT CAUGHT"}`);
}
rmSync(copy, { recursive: true });
process.exitCode = broken || missed > 0 ? 1 : 0;
