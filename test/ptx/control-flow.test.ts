import fc from "fast-check";
import { expect, it } from "vitest";
import { assemble } from "../../backends/cubin/ptxas.ts";
import { emitPtx } from "../../backends/ptx/index.ts";
import { loadModule, lowerModule } from "../../pipelines/index.ts";
import { DeviceMemory, launch, loadPtx } from "../../simulator/index.ts";
import { targets } from "../../targets/index.ts";
import { checkKernel, example, HostTensor } from "../harness/check-kernel.ts";
import { runs } from "../harness/sampling.ts";

/** Each of 32 threads runs `body` with its own `%x`, and stores the i64 values that it names. */
function perThread(body: string, results: readonly string[]): string {
  const stores = results.map(
    (name, i) =>
      `%row${i} = arith.constant ${i} : index\nmemref.store ${name}, %out[%row${i}, %t] : memref<${results.length}x32xi64>`,
  );
  return `func.func @threads(%in: memref<32xi32>, %shape: memref<?x0xi8>, %out: memref<${results.length}x32xi64>) {
  %extent, %none = tile.shape %shape
  tile.grid (%block) to (1) step (1) warps(1) {
    tile.per_thread (%t) {
      %x = memref.load %in[%t] : memref<32xi32>
      ${body}
      ${stores.join("\n")}
    }
  }
  return
}`;
}

const edges = [0, 1, 2, 3, 5, 31, 32, 255, 65535, 65536, 2 ** 30, 2 ** 31 - 2, 2 ** 31 - 1, 12345678, 7, 100];
const args = { in: [...edges, ...edges.map((x) => ~x)], shape: `zeros:${2 ** 31 - 1}x0` };

/** A nest of loops and branches that shuffles four values, so that block arguments meet in every way. */
const nest = fc.letrec((tie) => ({
  block: fc.array(tie("statement"), { minLength: 1, maxLength: 3 }),
  picks: fc.array(fc.nat(7), { minLength: 8, maxLength: 8 }),
  statement: fc.oneof(
    { maxDepth: 3 },
    fc.record({ kind: fc.constant("mix"), picks: tie("picks") }),
    fc.record({
      kind: fc.constantFrom("for", "while", "if", "switch"),
      picks: tie("picks"),
      first: tie("block"),
      second: tie("block"),
    }),
  ),
})).block;

function writeNest(root): string {
  const types = "i64, i64, i64, i64";
  let count = 0;
  const write = (block, outer: string[], lines: string[]): string[] => {
    let live = outer;
    for (const { kind, picks, first, second } of block) {
      const id = `%v${count++}`;
      const pick = (from: string[], start: number) =>
        picks.slice(start, start + 4).map((i) => from[i % from.length]);
      const four = (suffix: string) => [0, 1, 2, 3].map((i) => `${id}${suffix}${i}`);
      const region = (inner, visible: string[], start: number, extra = "") => {
        const own: string[] = [];
        const yielded = pick(write(inner, visible, own), start);
        return `{\n${own.join("\n")}\nscf.yield ${yielded.join(", ")}${extra ? `, ${extra} : ${types}, index` : ` : ${types}`}\n}`;
      };
      if (kind === "mix") {
        const [a, b] = pick(live, 0);
        lines.push(`${id}m = arith.muli ${a}, %odd : i64`, `${id} = arith.addi ${id}m, ${b} : i64`);
        live = [id, ...live];
        continue;
      }
      const inits = four("a")
        .map((name, i) => `${name} = ${pick(live, 0)[i]}`)
        .join(", ");
      const inside = [...four("a"), ...live];
      if (kind === "for")
        lines.push(
          `${id}:4 = scf.for ${id}i = %c0 to %trips step %c1 iter_args(${inits}) -> (${types}) ${region(first, inside, 4)}`,
        );
      if (kind === "if")
        lines.push(
          `${id}:4 = scf.if %some -> (${types}) ${region(first, live, 0)} else ${region(second, live, 4)}`,
        );
      if (kind === "switch") {
        lines.push(
          `${id}:4 = scf.index_switch %trips -> ${types} case 2 ${region(first, live, 0)} case 0 ${region([], live, 2)} default ${region(second, live, 4)}`,
        );
      }
      if (kind === "while") {
        const passed = four("b")
          .map((name) => `${name}: i64`)
          .join(", ");
        lines.push(`${id}:5 = scf.while (${inits}, ${id}n = %trips) : (${types}, index) -> (${types}, index) {
          ${id}c = arith.cmpi ne, ${id}n, %c0 : index
          ${id}d = arith.subi ${id}n, %c1 : index
          scf.condition(${id}c) ${pick(inside, 2).join(", ")}, ${id}d : ${types}, index
        } do ${region(first, [...four("b"), ...live], 4, `${id}k`).replace("{", `{\n^bb0(${passed}, ${id}k: index):`)}`);
      }
      live = [...four("#"), ...live];
    }
    return live;
  };
  const lines = [
    ...[0, 1, 3].map((n) => `%c${n} = arith.constant ${n} : index`),
    "%odd = arith.constant 1000003 : i64",
    "%trips = arith.andi %t, %c3 : index",
    "%some = arith.cmpi ugt, %trips, %c1 : index",
    "%a = arith.extsi %x : i32 to i64",
    "%b = arith.index_cast %t : index to i64",
    "%c = arith.muli %b, %odd : i64",
  ];
  const live = write(root, ["%a", "%b", "%c", "%odd"], lines);
  return perThread(lines.join("\n"), live.slice(0, 6));
}

it("keeps values apart that share no register, through any nest of loops and branches", () => {
  fc.assert(
    fc.property(
      nest,
      (block) => void checkKernel(writeNest(block), { target: "sm_80", args, assemble: false }),
    ),
    { numRuns: runs(25) },
  );
});

const constants = [1, 2, 3, 31, 64, 1000, 2 ** 31 - 1, 2 ** 31, 2 ** 32 - 1, 2 ** 32, -1, -5, -(2 ** 31)];
const operations =
  "addi subi muli andi ori xori minsi maxsi minui maxui divsi divui remsi remui ceildivsi ceildivui floordivsi shli shrsi shrui slt ult sge eq".split(
    " ",
  );

it("narrows index arithmetic only where the result stays the same", () => {
  const step = fc.tuple(fc.constantFrom(...operations), fc.nat(), fc.nat(), fc.boolean());
  fc.assert(
    fc.property(fc.array(step, { minLength: 24, maxLength: 24 }), (steps) => {
      const known = constants.map((_, i) => `%k${i}`);
      const values = ["%signed", "%unsigned", "%extent", "%t"];
      const lines = [
        ...constants.map((n, i) => `%k${i} = arith.constant ${n} : index`),
        "%signed = arith.index_cast %x : i32 to index",
        "%unsigned = arith.index_castui %x : i32 to index",
      ];
      for (const [i, [op, left, right, constant]] of steps.entries()) {
        const a = values[left % values.length];
        const pool = constant ? known : values;
        const b = pool[right % pool.length];
        const guard = /div|rem/.test(op)
          ? `maxsi ${b}, %k0`
          : op.startsWith("sh")
            ? `andi ${b}, %k3`
            : `maxsi ${b}, ${b}`;
        const result = op.endsWith("i") ? `${op} ${a}, %b${i}` : `select %c${i}, ${a}, %b${i}`;
        lines.push(`%b${i} = arith.${guard} : index`);
        if (!op.endsWith("i")) lines.push(`%c${i} = arith.cmpi ${op}, %b${i}, ${a} : index`);
        lines.push(`%v${i} = arith.${result} : index`, `%w${i} = arith.index_cast %v${i} : index to i64`);
        values.push(`%v${i}`);
      }
      checkKernel(
        perThread(
          lines.join("\n"),
          steps.map((_, i) => `%w${i}`),
        ),
        { target: "sm_80", args, assemble: false },
      );
    }),
    { numRuns: runs(40) },
  );
});

it("counts up to the largest extent in 32 bits without wrapping", () => {
  const body = `%zero = arith.constant 0 : i64
    %step = arith.constant ${2 ** 29 + 1} : index
    %sum = scf.for %i = %t to %extent step %step iter_args(%s = %zero) -> (i64) {
      %wide = arith.index_cast %i : index to i64
      %next = arith.addi %s, %wide : i64
      scf.yield %next : i64
    }`;
  expect(checkKernel(perThread(body, ["%sum"]), { target: "sm_80", args }).ptx).toMatch(/setp\.lt\.u32/);
});

it("leaves no 64-bit division and no move of an accumulator in the GEMM's loop", () => {
  const shapes = { A: "random:8x64", B: "random:8x64", C: "zeros:8x8" };
  const { ptx } = checkKernel(example("gemm"), { target: "sm_90a", args: shapes });
  const accumulators = [...ptx.matchAll(/wgmma\.mma_async\S+ \{(.*?)\}/g)].map((match) => match[1]);
  expect(new Set(accumulators).size).toBe(1);
  const sources = [...ptx.matchAll(/mov\.b32 %r\d+, (%r\d+);/g)].map((match) => match[1]);
  expect(accumulators[0].split(", ").filter((register) => sources.includes(register))).toEqual([]);
  expect(ptx).not.toMatch(/(div|rem)\.[su]64/);
});

it("counts in a narrow type up to its largest value", () => {
  const body = `%zero = arith.constant 0 : i64
    %from = arith.trunci %x : i32 to i8
    %to = arith.constant 127 : i8
    %step = arith.constant 50 : i8
    %sum = scf.for %i = %from to %to step %step iter_args(%s = %zero) -> (i64) : i8 {
      %wide = arith.extsi %i : i8 to i64
      %next = arith.addi %s, %wide : i64
      scf.yield %next : i64
    }`;
  checkKernel(perThread(body, ["%sum"]), { target: "sm_80", args });
});

it("runs a kernel that is written in basic blocks, under a file name that is not ASCII", () => {
  const source = `func.func @blocks(%out: i64) attributes {ptx.kernel, ptx.threads = 4} {
    %one = arith.constant 1 : index
    %eight = arith.constant 8 : index
    %thread = ptx.special register(tid.x) : i32
    %flag = arith.trunci %thread : i32 to i8
    %t = arith.index_cast %thread : i32 to index
    cf.switch %flag : i8, [default: ^loop(%t, %one : index, index), 1: ^end(%eight : index)]
  ^end(%result: index):
    %bytes = arith.muli %t, %eight : index
    %offset = arith.index_cast %bytes : index to i64
    %address = arith.addi %out, %offset : i64
    ptx.st[%address] space(global) values(%result)
    return
  ^loop(%a: index, %b: index):
    %sum = arith.addi %a, %b : index
    %more = arith.cmpi ult, %sum, %eight : index
    cf.cond_br %more, ^loop(%b, %sum : index, index), ^end(%a : index)
  }`;
  const ptx = emitPtx(
    lowerModule(loadModule(source, { file: 'dé"jà\\.mlir' }), { target: "sm_80" }),
    targets.sm_80,
  );
  expect(ptx).toMatch(/^[\t\n -~]*$/);
  assemble(ptx, "sm_80");
  const memory = new DeviceMemory();
  const out = memory.allocate(32, "out");
  const params = [new Uint8Array(BigInt64Array.of(BigInt(out)).buffer)];
  expect(
    launch(loadPtx(ptx, "k.ptx"), memory, { kernel: "blocks", grid: [1], block: [4], params }).diagnostics,
  ).toEqual([]);
  expect([...new BigInt64Array(memory.read(out, 32).buffer)]).toEqual([3n, 8n, 4n, 4n]);
});

it("adds bf16 atomically on a chip that has no such instruction", () => {
  const source = `func.func @sum(%x: memref<6x256xbf16>, %total: memref<256xbf16>, %odd: memref<3xbf16>) {
    tile.grid (%row) to (6) step (1) warps(2) {
      %values = tile.load %x[%row, 0] : tensor<256xbf16>
      tile.atomic_add %values to %total
      %few = tile.load %x[%row, 0] : tensor<3xbf16>
      tile.atomic_add %few to %odd
    }
    return
  }`;
  const x = HostTensor.from("bf16", [6, 256], (i) => i % 7);
  const { ptx } = checkKernel(source, { target: "sm_80", args: { x, total: "zeros:256", odd: [1, 2, 3] } });
  expect(ptx).toContain("cas");
});

it("refuses to copy an accumulator that is in flight", () => {
  const source = `func.func @twice(%p: i64, %x: i32, %c: i1) attributes {ptx.kernel, ptx.threads = 128} {
    %d:2 = ptx.wgmma b(%p) accumulate(%c) n(8) aType(f16) bType(f16) dType(f16) c(%x, %x) a(%p)
    %e:2 = ptx.wgmma_wait pending(0) registers(%d#0, %d#1)
    ptx.st[%p] space(global) values(%d#0, %e#0)
    return
  }`;
  const lowered = lowerModule(loadModule(source), { target: "sm_90a" });
  expect(() => emitPtx(lowered, targets.sm_90a)).toThrow("would copy an accumulator that is still in flight");
});
