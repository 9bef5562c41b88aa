/** The built commands, where writing fails or is cut short. */
import { describe, expect, it } from "vitest";
import { userProject } from "../harness/project.ts";

const project = (files = {}) => userProject(files, { "k.mlir": "examples/transpose.mlir" });
const CUBIN = "tile-opt k.mlir --target=sm_80 --emit=cubin -o /dev/null";

describe("a write to standard output that is cut short", () => {
  it.each([
    "tile-opt k.mlir --target=sm_80 --emit=ptx",
    "tile-opt --help",
    "tile-sim --help",
    "tile-tune --help",
    "tile-run p.mlir --device=interp",
    "tile-lit t.mlir",
  ])("fails %s", (command) => {
    const { run } = project({
      "p.mlir":
        'func.func @f() { tile.grid (%i) to (9) step (1) warps(1) { tile.print "some text" } return }',
      "t.mlir": "// RUN: true",
    });
    const { status, stdout } = run(`head -c 1020 /dev/zero > out; ulimit -f 1; ${command} >> out`);
    expect(stdout).toContain("cannot write to standard output: file too large");
    expect(status).toBe(2);
  });
});

describe("a closed standard stream", () => {
  // The commands as npm links them, without a `node` in front.
  const run = (command) =>
    userProject({}, { "k.mlir": "examples/transpose.mlir", dist: "dist" }).run(command);

  it.each(["tile-opt.js k.mlir", "tile-opt.js k.mlir -o /dev/stdout", "tile-sim.js --help"])(
    "fails %s",
    (command) =>
      expect(run(`dist/${command} >&-`)).toMatchObject({
        status: 2,
        stdout: expect.stringMatching(/error: cannot write .*: bad file descriptor\n$/),
      }),
  );

  it("fails a dump", () =>
    expect(run("dist/tile-opt.js k.mlir --cse --mlir-timing -o out 2>&-").status).toBe(2));

  it("is not read as an empty module", () =>
    expect(run("dist/tile-opt.js <&-").stdout).toContain("cannot read '<stdin>': bad file descriptor"));

  it("does no harm while nothing goes there", () =>
    expect(run("dist/tile-opt.js k.mlir -o out >&- 2>&- && head -1 out").stdout).toBe("module {\n"));
});

describe("a name that is not UTF-8", () => {
  it.each([
    "tile-opt k.mlir -o $'\\xff'",
    "tile-opt k.mlir --cse --trace=$'\\xff'",
    "tile-run k.mlir --save B=$'\\xff'",
  ])("is refused in %s", (command) =>
    expect(project().run(`${command}; echo $?; ls`).stdout).toMatch(
      /is not UTF-8.*\n2\nk.mlir\npackage.json\n$/,
    ),
  );

  it("is written through a link, and is not mistaken for U+FFFD", () => {
    const { status, stdout } = project().run(`
      mkdir $'\\xfe'; ln -s $'\\xfe/\\xff' link; tile-opt k.mlir -o link && tile-opt k.mlir -o \ufffd && cmp \ufffd $'\\xfe/\\xff'`);
    expect({ status, stdout }).toEqual({ status: 0, stdout: "" });
  });
});

it("writes the longest name, and through links to a file that is not there yet", () => {
  const name = "x".repeat(255);
  const { stdout } = project().run(`
    tile-opt k.mlir -o ${name} && mkdir -p deep/er && ln -s deep/er short && ln -s ../end deep/er/second &&
    ln -s short/second first && tile-opt k.mlir -o first && cmp deep/end ${name} && test -L first && ls -A deep`);
  expect(stdout).toBe("end\ner\n");
});

it("writes through a hard link, and to the descriptor that /dev/stdout names", () => {
  const { stdout } = project().run(`
    echo old > a; ln a b; tile-opt k.mlir -o a; cmp a b
    { echo first; tile-opt k.mlir -o /dev/stdout; echo last; } > log; sed -n '1,2p;$p' log`);
  expect(stdout).toBe("first\nmodule {\nlast\n");
});

it.each(["--mlir-print-ir-after-all", "--mlir-timing", "--dump-pass-pipeline", "--print-op-stats"])(
  "fails if the report of %s is lost",
  (flag) => expect(project().run(`tile-opt k.mlir --cse ${flag} -o out 2> /dev/full`).status).toBe(2),
);

it.each([
  `TMPDIR=missing ${CUBIN}`,
  `ulimit -f 1; ${CUBIN}`,
  "TMPDIR=missing tile-lit k.mlir",
  "echo '// RUN: true' > t.mlir; ulimit -f 0; tile-lit t.mlir",
])("names the temporary folder when it fails: %s", (command) => {
  const { status, stdout } = project().run(command);
  expect(stdout).toMatch(/^tile-\w+: error: .* the temporary folder '.*\n$/);
  expect(status).toBe(2);
});

it.each([`TILE_PTXAS=./slow ${CUBIN}`, "tile-lit slow.mlir"])(
  "leaves nothing behind when interrupted: %s",
  (command) => {
    const { run } = project({ slow: "#!/bin/sh\ntouch started; sleep 5", "slow.mlir": "// RUN: %S/slow" });
    const { stdout } = run(`
    chmod +x slow; mkdir scratch; sed -i "s|started|$PWD/started|" slow
    TMPDIR=$PWD/scratch ${command} > /dev/null 2>&1 &
    while [ ! -e started ] && kill -0 $!; do sleep 0.1; done
    kill $!; wait $!; echo "status $?"; ls -A scratch`);
    expect(stdout).toMatch(/status 143\n$/);
  },
);

it("reports an unexpected exception of the packed compiler", () => {
  const { run } = project({
    "break.cjs": "process.once('beforeExit', () => { throw new Error('planted'); });",
  });
  const { status, stdout } = run(`NODE_OPTIONS='-r ./break.cjs' ${CUBIN}`);
  expect(stdout).toMatch(/^tile-opt: internal error: planted\n[^\n]*\n$/);
  expect(status).toBe(70);
});

it.each(["", "~", "null"])("takes '%s' in a pipeline file for an option that is not set", (empty) => {
  const pipeline = (line) => `passes:\n  - tile-to-llvm:\n      target: sm_90a\n${line}`;
  const { run } = project({
    "a.yaml": pipeline(""),
    "b.yaml": pipeline(`      persistent: ${empty}\n      stages: ${empty}`),
  });
  const [plain, given] = ["a", "b"].map((name) => run(`tile-opt k.mlir --pipeline-file=${name}.yaml`));
  expect(given.status).toBe(0);
  expect(given.stdout).toBe(plain.stdout);
});
