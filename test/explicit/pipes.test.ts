import { describe, expect, it } from "vitest";
import { checkKernel, example } from "../harness/check-kernel.ts";

const everywhere = ["sm_80", "sm_90a", "sm_100a"] as const;

describe.each([
  ["gemm-hopper", "sm_90a"],
  ["gemm-pairs", "sm_100a"],
] as const)("%s written with pipes", (name, target) => {
  const run = (file: string, m: number, n: number, k: number) => {
    const args = { A: `random:${m}x${k}`, B: `random:${n}x${k}`, C: `zeros:${m}x${n}` };
    return checkKernel(example(file), { target, args, multiprocessors: 2, schedules: [1, 2] });
  };

  it("is right over several tiles and laps", () => {
    run(`${name}-pipes`, 520, 72, 456);
  });

  it("has the asynchronous instructions of its twin, and only adds the waits before exit", () => {
    const [manual, piped] = [name, `${name}-pipes`].map(
      (file) =>
        run(file, 1, 8, 8).ptx.match(/\b(mbarrier|wgmma|tcgen05|cp\.async|bar|fence)\.[\w.:]+/g) ?? [],
    );
    const drain = piped.findIndex((instruction, i) => instruction !== manual[i]);
    expect(piped[drain]).toContain("mbarrier.try_wait");
    expect(piped.toSpliced(drain, 1)).toEqual(manual);
  });
});

/** Sums the 16-row strips of X, which pass through a ring of three slots. */
function stripSum(body: (produce: string, consume: string) => string, copy = ""): string {
  const produce = `
    %free = pipe.acquire %p
    pipe.copy %X[%k, 0] to %ring[%free] via %p ${copy}
    pipe.commit %p`;
  const consume = `
    %slot = pipe.wait %p
    %strip = tile.load %ring[%slot] : !strip
    pipe.release %p[%slot]
    %next = arith.addf %sum, %strip : !strip
    scf.yield %next : !strip`;
  return `
    !strip = tensor<16x64xf32>
    func.func @f(%X: memref<?x64xf32> {tile.align = 16}, %Y: memref<16x64xf32>) {
      %c0 = arith.constant 0 : index
      %c16 = arith.constant 16 : index
      %rows, %width = tile.shape %X
      tile.grid (%i) to (1) step (1) warps(8) {
        %ring = tile.alloc : !tile.shared<3x16x64xf32>
        %p = pipe.create : !pipe.ring<3>
        ${body(produce, consume)}
      }
      return
    }`;
}
const summing = (steps: string) => `
  %zero = arith.constant dense<0.0> : !strip
  %total = scf.for %k = %c0 to %rows step %c16 iter_args(%sum = %zero) -> (!strip) { ${steps} }
  tile.store %total to %Y[0, 0]`;
const inRoles = (produce: string, consume: string) => `
  tile.role warps(0 to 4) { scf.for %k = %c0 to %rows step %c16 { ${produce} } }
  tile.role warps(4 to 8) { ${summing(consume)} }`;

describe.each(everywhere)("on %s, a pipe carries strips", (target) => {
  const [args, ...moreArgs] = [200, 16, 0].map((rows) => ({ X: `random:${rows}x64`, Y: "zeros:16x64" }));
  const check = (source: string) => checkKernel(source, { target, args, moreArgs, schedules: [1, 2, 3] }).ptx;

  it("between roles, by TMA where there is one", () => {
    expect(check(stripSum(inRoles)).includes("cp.async.bulk")).toBe(target !== "sm_80");
  });

  it("between roles, by threads", () => {
    expect(check(stripSum(inRoles, "threads"))).toContain("cp.async.mbarrier.arrive");
  });

  it("within one role, with no barrier of its own", () => {
    const ptx = check(stripSum((produce, consume) => summing(produce + consume), "threads"));
    expect(ptx).not.toContain("mbarrier");
  });
});
