/** The simulator reports any race, leak or second free; the interpreter says what the result must be. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { DiagnosticError } from "../../ir/index.ts";
import { checkKernel, interpretKernel } from "../harness/check-kernel.ts";
import { runs } from "../harness/sampling.ts";
import { randomAccesses } from "./random-accesses.ts";

const settings = (usual: number) => ({
  numRuns: runs(usual),
  endOnFailure: true,
});

test("ops behave as if run in order, with no barrier but the compiler's", () => {
  const args = { x: 7, n: 5, p: 1, q: 0 };
  const moreArgs = [{ x: 7, n: 0, p: 0, q: 1 }];
  const property = fc.property(randomAccesses, (source) => {
    checkKernel(source, { target: "sm_90a", args, moreArgs, assemble: false });
  });
  fc.assert(property, settings(16));
});

type Nest = { kind: "alloc" | "use" | "free"; which: number } | { kind: string; bodies: Nest[][] };

const { nest } = fc.letrec<{ nest: Nest[]; item: Nest }>((tie) => ({
  nest: fc.array(tie("item"), { minLength: 1, maxLength: 4 }),
  item: fc.oneof(
    { maxDepth: 3, depthSize: "medium" },
    { weight: 3, arbitrary: fc.record({ kind: fc.constantFrom("alloc", "use", "free"), which: fc.nat(11) }) },
    {
      weight: 2,
      arbitrary: fc.record({
        kind: fc.constantFrom("p", "q", "loop", "role"),
        bodies: fc.tuple(tie("nest"), tie("nest")),
      }),
    },
  ),
}));

/** Each buffer is filled at birth, and each use adds some of it to the output, so shared columns would show. */
function tmemProgram(items: Nest[]): string {
  let count = 0;
  const retired = new Set<string>();
  const alloc = (name: string, which: number) => {
    const type = `128x${[8, 32, 72][which % 3]}xi32`;
    return `${name} = tmem.alloc : !tmem.buffer<${type}>
      ${name}_first = arith.constant dense<${count}> : tensor<${type}>
      tmem.store ${name}_first to ${name}`;
  };
  const block = (body: Nest[], outer: string[], inRole: boolean): string => {
    let live = [...outer];
    const lines = body.map((item) => {
      const name = `%v${++count}`;
      live = live.filter((buffer) => !retired.has(buffer));
      if ("bodies" in item) {
        const [first, second] = item.bodies.map(
          (inner) => () => block(inner, live, inRole || item.kind === "role"),
        );
        if (item.kind === "loop") return `scf.for ${name} = %c0 to %n step %c1 {\n${first()}\n}`;
        if (item.kind === "role") return inRole ? "" : `tile.role warps(4 to 8) {\n${first()}\n}`;
        return `scf.if %${item.kind} {\n${first()}\n} else {\n${second()}\n}`;
      }
      if (item.kind === "alloc" || live.length === 0) return live.push(name) && alloc(name, item.which);
      if (item.kind === "free") {
        const [freed] = live.splice(item.which % live.length, 1);
        // Now and then the code after the block goes on using it.
        if (item.which < 9) retired.add(freed);
        return `tmem.dealloc ${freed}`;
      }
      return `${name} = tmem.load ${live[item.which % live.length]}[0, 0] : tensor<128x8xi32>
        tile.atomic_add ${name} to %out`;
    });
    return lines.join("\n");
  };
  return `func.func @frees(%out: memref<128x8xi32>, %n: index, %p: i1, %q: i1) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    tile.grid (%block) to (1) step (1) warps(8) {
      ${block([{ kind: "alloc", which: 1 }, { kind: "use", which: 0 }, ...items], [], false)}
    }
    return
  }`;
}

test("TMEM is freed exactly once on every path, or the program is refused for a misuse that it has", () => {
  const paths = [0, 1, 2].flatMap((n) => [0, 1].flatMap((p) => [0, 1].map((q) => ({ n, p, q }))));
  const succeeds = (run: () => unknown, refusal: RegExp) => {
    try {
      run();
      return true;
    } catch (error) {
      if (error instanceof DiagnosticError && refusal.test(error.message)) return false;
      throw error;
    }
  };
  const outcomes = { ran: 0, refused: 0 };
  const property = fc.property(nest.map(tmemProgram), (source) => {
    const misuse = /freed|frees/;
    const [args, ...moreArgs] = paths.filter((path) =>
      succeeds(() => interpretKernel(source, { args: path }), misuse),
    );
    const everyPathIsSound = moreArgs.length === paths.length - 1;
    const options = { target: "sm_100a", args: args ?? paths[0], moreArgs, assemble: false } as const;
    const ran = succeeds(
      () => checkKernel(source, options),
      everyPathIsSound ? /do not fit/ : /freed|frees|do not fit/,
    );
    outcomes[ran ? "ran" : "refused"]++;
  });
  fc.assert(property, settings(16));
  expect(outcomes.ran).toBeGreaterThan(outcomes.refused);
});
