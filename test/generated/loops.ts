/** Generated loops of one to five MMAs, with gathers, masks, side loads and nested control flow, under any schedule. */

import fc from "fast-check";
import { HostTensor } from "../../runtime/index.ts";
import { targets } from "../../targets/index.ts";
import { checkKernel, gpu } from "../harness/check-kernel.ts";
import { pinned } from "../schedule/programs.ts";
import { type Failure, formsIn, MAIN_TARGETS, type Tally, type TrialOptions } from "./trial.ts";

type Statement =
  | {
      kind:
        | "fetch"
        | "add"
        | "scores"
        | "chain"
        | "read"
        | "write"
        | "emit"
        | "gather"
        | "mask"
        | "side"
        | "scalar"
        | "page";
      a: number;
      b: number;
    }
  | { kind: "for" | "if" | "while"; body: Statement[] };

const buffer = fc.integer({ min: 0, max: 4 });
const PLAIN = ["add", "add", "add", "scores", "scores", "chain", "chain", "read", "fetch", "write", "emit"];
const ALL = [...PLAIN, "gather", "mask", "side", "scalar", "page"];

const simple = (kinds: string[]) => fc.record({ kind: fc.constantFrom(...kinds), a: buffer, b: buffer });

function statements(kinds: string[], depth: number, maxLength = 3): fc.Arbitrary<Statement[]> {
  const nested = () =>
    fc.record({ kind: fc.constantFrom("for", "for", "if", "while"), body: statements(kinds, depth - 1) });
  const one =
    depth === 0
      ? simple(kinds)
      : fc.oneof({ arbitrary: simple(kinds), weight: 4 }, { arbitrary: nested(), weight: 1 });
  return fc.array(one, { minLength: 1, maxLength }) as fc.Arbitrary<Statement[]>;
}

interface Scope {
  sum: string;
  scores: string;
  counter: string;
  filled: Set<number>;
}

/** Products of small integers are exact, so every schedule must give the same bits. */
function program(body: Statement[], warps: number): string {
  const rows = 16 * warps;
  const lines: string[] = [];
  let names = 0;
  let outputs = 0;
  const define = (text: string) => {
    lines.push(`%v${++names} = ${text}`);
    return `%v${names}`;
  };
  const small = (value: string) =>
    define(
      `arith.truncf ${define(`arith.minnumf ${define(`arith.maxnumf ${value}, %low : !f`)}, %high : !f`)} : !f to !h`,
    );
  const fetch = (id: number, scope: Scope) => {
    const row = define(
      `arith.addi ${define(`arith.muli ${scope.counter}, %c3 : index`)}, ${id % 2 ? "%c1" : "%m"} : index`,
    );
    lines.push(`tile.copy %X[${row}, ${8 * id}] to %s${id}`);
    scope.filled.add(id);
  };
  const use = (id: number, scope: Scope) => {
    if (!scope.filled.has(id)) fetch(id, scope);
    return `%s${id}`;
  };
  const product = (a: string, b: number, c: string, scope: Scope) =>
    define(`tile.gemm ${a}, ${use(b, scope)}[0, 0][64, 64], ${c} transpose_b : !f`);

  function region(inner: Statement[], scope: Scope, start: Partial<Scope>): string {
    const own = { ...scope, filled: new Set(scope.filled), ...start };
    for (const statement of inner) emit(statement, own);
    return `${own.sum}, ${own.scores}`;
  }

  function control({ kind, body: inner }: Extract<Statement, { body: unknown }>, scope: Scope): void {
    const id = ++names;
    const [sum, scores, counter] = [`%sum${id}`, `%scores${id}`, `%i${id}`];
    const carried = `${sum} = ${scope.sum}, ${scores} = ${scope.scores}`;
    const trips = scope.counter === "%c0" ? "%n" : scope.counter;
    if (kind === "for") {
      lines.push(
        `%r${id}:2 = scf.for ${counter} = %c0 to ${trips} step %c1 iter_args(${carried}) -> (!f, !f) {`,
      );
      lines.push(`scf.yield ${region(inner, scope, { sum, scores, counter })} : !f, !f }`);
    } else if (kind === "if") {
      const rest = define(`arith.remui ${define(`arith.addi ${scope.counter}, %m : index`)}, %c3 : index`);
      lines.push(`%r${id}:2 = scf.if ${define(`arith.cmpi ne, ${rest}, %c1 : index`)} -> (!f, !f) {`);
      lines.push(
        `scf.yield ${region(inner, scope, {})} : !f, !f } else { scf.yield ${scope.sum}, ${scope.scores} : !f, !f }`,
      );
    } else {
      lines.push(
        `%r${id}:3 = scf.while (${carried}, ${counter} = %c0) : (!f, !f, index) -> (!f, !f, index) {`,
      );
      lines.push(
        `scf.condition(${define(`arith.cmpi slt, ${counter}, ${trips} : index`)}) ${sum}, ${scores}, ${counter} : !f, !f, index`,
      );
      lines.push(`} do { ^bb0(${sum}: !f, ${scores}: !f, ${counter}: index):`);
      const next = define(`arith.addi ${counter}, %c1 : index`);
      lines.push(`scf.yield ${region(inner, scope, { sum, scores, counter })}, ${next} : !f, !f, index }`);
    }
    [scope.sum, scope.scores] = [`%r${id}#0`, `%r${id}#1`];
  }

  function emit(statement: Statement, scope: Scope): void {
    if ("body" in statement) {
      control(statement, scope);
      return;
    }
    const { kind, a, b } = statement;
    if (kind === "fetch") fetch(a, scope);
    if (kind === "add") scope.sum = product(use(a, scope), b, scope.sum, scope);
    if (kind === "scores") scope.scores = product(use(a, scope), b, "%zero", scope);
    if (kind === "chain") scope.sum = product(small(scope.scores), b, scope.sum, scope);
    if (kind === "read") {
      const wide = define(`arith.extf ${define(`tile.load ${use(a, scope)} : !h`)} : !h to !f`);
      scope.scores = define(`arith.addf ${scope.scores}, ${wide} : !f`);
    }
    if (kind === "write") {
      lines.push(`tile.store ${small(scope.scores)} to %s${a}`);
      scope.filled.add(a);
    }
    if (kind === "gather") {
      const rows = define(`tile.load %R[${scope.counter}] : !rows`);
      scope.sum = product(define(`tile.gather %X[0, ${8 * a}] rows(${rows}) : !h`), b, scope.sum, scope);
    }
    if (kind === "mask") {
      const position = define(`tile.iota dim(${a % 2}) from ${scope.counter} : !i`);
      const limit = define(`arith.constant dense<${63 - 9 * b}> : !i`);
      const inside = define(`arith.cmpi slt, ${position}, ${limit} : !i`);
      const choose = (value: string, filler: string, type: string) =>
        define(`arith.select ${inside}, ${value}, ${filler} : tensor<${rows}x64xi1>, ${type}`);
      if (a < 2) scope.scores = choose(scope.scores, "%low", "!f");
      else {
        const loaded = define(`tile.load %X[${scope.counter}, 16] : !h`);
        scope.sum = product(choose(loaded, "%nothing", "!h"), b, scope.sum, scope);
      }
    }
    if (kind === "side") {
      const type = `tensor<${a % 2 ? 64 : rows}xf32>`;
      const start = b % 2 ? scope.counter : define(`arith.muli ${scope.counter}, %c64 : index`);
      const spread = define(
        `tile.broadcast ${define(`tile.load %V[${start}] : ${type}`)} dim(${1 - (a % 2)}) : !f`,
      );
      const field = b < 2 ? "sum" : "scores";
      scope[field] = define(`arith.addf ${scope[field]}, ${spread} : !f`);
    }
    if (kind === "scalar") {
      const looked = () =>
        define(`arith.index_cast ${define(`tile.get %R[${scope.counter}] : i32`)} : i32 to index`);
      const scalar = define(`tile.get %V[${a % 2 ? scope.counter : looked()}] : f32`);
      const field = b < 2 ? "sum" : "scores";
      scope[field] = define(`arith.addf ${scope[field]}, ${define(`tile.splat ${scalar} : !f`)} : !f`);
    }
    if (kind === "page") {
      const row = define(`arith.index_cast ${define(`tile.get %R[${scope.counter}] : i32`)} : i32 to index`);
      lines.push(`tile.copy %X[${row}, 0] to %s${a}`);
      scope.filled.add(a);
    }
    if (kind === "emit") lines.push(`tile.store ${scope.scores} to %Y${outputs++ % 2}[%m, 0]`);
  }

  const [sum] = region(body, { sum: "%zero", scores: "%zero", counter: "%c0", filled: new Set() }, {}).split(
    ", ",
  );
  const output = `memref<${3 * rows}x64xf32>`;
  return `!f = tensor<${rows}x64xf32>
!h = tensor<${rows}x64xf16>
!i = tensor<${rows}x64xi32>
!rows = tensor<${rows}xi32>
func.func @generated(%X: memref<400x96xf16>, %R: memref<160xi32>, %V: memref<300xf32>, %Y0: ${output}, %Y1: ${output}, %Z: ${output}, %n: index) {
${[0, 1, 3, 64].map((value) => `%c${value} = arith.constant ${value} : index`).join("\n")}
tile.grid (%m) to (${3 * rows}) step (${rows}) warps(${warps}) {
%zero = arith.constant dense<0.0> : !f
%nothing = arith.constant dense<0.0> : !h
%low = arith.constant dense<-3.0> : !f
%high = arith.constant dense<3.0> : !f
${[0, 1, 2, 3, 4].map((id) => `%s${id} = tile.alloc : !tile.shared<${rows}x64xf16>`).join("\n")}
${lines.join("\n")}
tile.store ${sum} to %Z[%m, 0]
}
return
}`;
}

const options = fc.record(
  {
    stages: fc.integer({ min: 2, max: 3 }),
    specialize: fc.boolean(),
    multicast: fc.constantFrom(1, 2),
    staging: fc.constantFrom(8192, 16384),
    "ping-pong-tiles": fc.boolean(),
  },
  { requiredKeys: [] },
);

const MMA_KINDS = ["add", "scores", "chain", "gather"];

function countMmas(body: Statement[]): number {
  const own = (it: Statement) =>
    "body" in it
      ? countMmas(it.body)
      : Number(MMA_KINDS.includes(it.kind) || (it.kind === "mask" && it.a >= 2));
  return body.reduce((sum, statement) => sum + own(statement), 0);
}

const around = fc.array(simple(ALL), { maxLength: 1 });

export const loops = fc.record({
  before: around,
  body: statements(ALL, 1, 5).filter((body) => countMmas(body) >= 1 && countMmas(body) <= 5),
  after: around,
  warps: fc.constantFrom(4, 8),
  chosen: options,
});

/** The parts of short loops that load only whole tiles. */
export const plainParts = {
  around: fc.array(simple(PLAIN), { maxLength: 1 }),
  body: statements(PLAIN, 1),
  options,
};

export function textOfLoop({ before, body, after, warps }): string {
  return program([...before, { kind: "for", body }, ...after], warps);
}

const inputs = {
  X: HostTensor.from("f16", [400, 96], (i) => ((i * i + (i >> 5)) % 5) - 2),
  // Some rows lie outside X, on each side.
  R: HostTensor.from("i32", [160], (i) => ((i * 151 + 90) % 420) - 10),
  V: HostTensor.from("f32", [300], (i) => ((i * 7) % 9) - 4),
};

/** Throws unless the compiled loop gives the interpreter's bits, with four iterations and with none. */
export function checkLoop(loop, target, more = {}, source = textOfLoop(loop)) {
  return checkKernel(source, {
    target,
    passOptions: pinned(loop.chosen),
    args: { ...inputs, n: 4 },
    moreArgs: [{ ...inputs, n: 0 }],
    multiprocessors: 1,
    tolerance: { rtol: 0, atol: 0 },
    ...more,
  });
}

/** Tries the loop of one seed, on one of the targets in turn. */
export function loopTrial(
  seed: number,
  tally: Tally,
  { targets: chips = MAIN_TARGETS, assemble }: TrialOptions,
): Failure | undefined {
  const [loop] = fc.sample(loops, { seed, numRuns: 1, unbiased: true });
  const target = chips[seed % chips.length];
  const source = textOfLoop(loop);
  try {
    tally.add(formsIn(checkLoop(loop, target, { assemble, allowSlowCode: true }).ptx));
  } catch (error) {
    const message = error.diagnostics || error.name === "AssertionError" ? error.message : error.stack;
    const retry = (text) => {
      try {
        checkLoop(loop, target, { assemble, allowSlowCode: true }, text);
      } catch (other) {
        return other.diagnostics || other.name === "AssertionError" ? other.message : other.stack;
      }
    };
    return { target, message, retry, source: `// ${target} ${JSON.stringify(loop.chosen)}\n${source}\n` };
  }
  tally.programs++;
  tally.onGpu += Number(gpu?.canRun(targets[target]) ?? false);
  tally.add([
    `${countMmas(loop.body)} MMAs`,
    ...(source.match(/tile\.(gather|get|broadcast)|arith\.select|scf\.(if|while)/g) ?? []),
  ]);
  return undefined;
}
