import { execFileSync } from "node:child_process";
import { expect, it } from "vitest";
import { example } from "../harness/check-kernel.ts";

/** The global names that code in functions and classes reads, but for those that begin with an underscore. */
const GLOBALS_READ = `
import symtable, sys
def read(table):
    own = {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
    return own.union(*map(read, table.get_children()))
print(*sorted(name for name in read(symtable.symtable(sys.stdin.read(), "module", "exec")) if name[0] != "_"))`;

it.each(["python", "cutedsl"])(
  "--emit=%s renames every function that would hide a name of its own",
  (backend) => {
    const run = (command, args, input) =>
      execFileSync(command, args, { input, encoding: "utf8", maxBuffer: 2 ** 28 });
    const emit = (source) =>
      run(process.execPath, ["dist/tile-opt.js", "--target=sm_90a", `--emit=${backend}`], source);
    const names = run("python3", ["-c", GLOBALS_READ], emit(example("attention")))
      .trim()
      .split(" ")
      .filter((name) => !name.startsWith("attention"));
    expect(names).toContain("isinstance");
    const functions = names.map(
      (name) => `func.func @${name}() { tile.grid (%i) to (1) step (1) warps(1) { tile.print "" } return }`,
    );
    const renamed = /^_RENAMED = .*/m.exec(emit(functions.join("\n")))[0];
    expect(names.filter((name) => !renamed.includes(`"${name}":`))).toEqual([]);
  },
);
