/** Faults that other tile compilers shipped, in tails, barriers and placement. Each names its public report. */
import { describe, expect, test } from "vitest";
import { loadModule, lowerModule } from "../../pipelines/index.ts";
import { HostTensor, output } from "../../runtime/index.ts";
import { printOp } from "../../syntax/index.ts";
import { checkKernel, example } from "../harness/check-kernel.ts";
import { blockBarriers, expectRefusal, kernel, series, simulate } from "../memory/kernels.ts";

const target = "sm_90a";

describe("tails and bounds", () => {
  test("a copy that is no multiple of 16 bytes keeps its tail (tilelang 2525)", () => {
    const lengths = [61, 62, 63, 64, 65];
    const copies = lengths.map(
      (n) => `%s${n} = tile.alloc : !tile.shared<${n}xf32>
        tile.copy %in[0] to %s${n}
        tile.copy %s${n} to %out${n}`,
    );
    const source = kernel(
      `%in: memref<65xf32>, %some: memref<65xf32>, %n: index, ${lengths.map((n) => `%out${n}: memref<${n}xf32>`)}`,
      `${copies.join("\n")}\n tile.copy %s65 to %some[0][%n]`,
    );
    const args = { in: series(65), some: "zeros:65", n: 63 };
    const { tensors } = checkKernel(source, { target, args, moreArgs: lengths.map((n) => ({ n })) });
    for (const n of lengths) expect(tensors[`out${n}`].toArray()).toEqual(series(n));
    expect(tensors.some.toArray()).toEqual([...series(63), 0, 0]);
  });

  test("a slice that runs off a shared buffer is refused (tilelang 2979)", () => {
    const withOp = (op: string) =>
      kernel(
        "%out: memref<8xi32>, %x: i32",
        `%s = tile.alloc : !tile.shared<8xi32>
        tile.copy %out to %s
        ${op} // here
        tile.copy %s to %out`,
      );
    for (const op of [
      "tile.fill %s[6][6] with %x",
      "tile.fill %s[%c6][6] with %x",
      "tile.copy %out[0] to %s[6][6]",
    ]) {
      expectRefusal(withOp(op), /extent 8, but the region has offset 6 and size 6/, "// here");
    }
    const { tensors } = checkKernel(withOp("tile.fill %s[6][2] with %x"), {
      target,
      args: { out: series(8), x: 7 },
    });
    expect(tensors.out.toArray()).toEqual([1, 2, 3, 4, 5, 6, 7, 7]);
  });

  test.each([
    [24, "sm_90a"],
    [40, "sm_100a"],
    [56, "sm_80"],
  ] as const)("a product uses all of K = %i on %s (tilelang 2381)", (k, target) => {
    const source = kernel(
      `%A: memref<64x${k}xf16>, %B: memref<${k}x64xf16>, %C: memref<64x64xf32>`,
      `%a = tile.alloc : !tile.shared<64x${k}xf16>
      %b = tile.alloc : !tile.shared<${k}x64xf16>
      tile.copy %A to %a
      tile.copy %B to %b
      %zero = arith.constant dense<0.0> : tensor<64x64xf32>
      %d = tile.gemm %a, %b, %zero : tensor<64x64xf32>
      tile.store %d to %C`,
    );
    const ones = series(64 * k, () => 1);
    expect(new Set(checkKernel(source, { target, args: { A: ones, B: ones } }).tensors.C.toArray())).toEqual(
      new Set([k]),
    );
  });
});

describe("missing or spurious barriers", () => {
  test("an exchange among part of a warp gets its barrier, or in a loop is refused (tilelang 2556)", () => {
    const exchange = (guard: string) =>
      kernel(
        "%out: memref<48xi32>",
        `%s = tile.alloc : !tile.shared<48xi32>
        tile.per_thread (%t) {
          %inside = arith.cmpi ult, %t, %c48 : index
          ${guard} {
            %next = arith.addi %t, %c1 : index
            %value = arith.index_cast %next : index to i32
            tile.set %value to %s[%t]
            %mirror = arith.subi %c47, %t : index
            %read = tile.get %s[%mirror] : i32
            tile.set %read to %out[%t]
          }
        }`,
        2,
      );
    const { tensors } = checkKernel(exchange("scf.if %inside"), { target });
    expect(tensors.out.toArray()).toEqual(series(48, (t) => 48 - t));
    expectRefusal(exchange("scf.for %i = %t to %c48 step %c64"), /no barrier can stand/, "tile.get");
  });

  test("two writes keep their order (tilelang 2698)", () => {
    const source = kernel(
      "%in: memref<64xi32>, %out: memref<64xi32>, %x: i32",
      `%s = tile.alloc : !tile.shared<64xi32>
      tile.copy %in to %s
      tile.fill %s[10][6] with %x
      tile.copy %s to %out`,
    );
    const { tensors } = checkKernel(source, { target, args: { in: series(64), x: -1 } });
    expect(tensors.out.toArray()).toEqual(series(64).fill(-1, 10, 16));
  });

  test("the barrier after a guarded write is the whole block's (tilelang 1604)", () => {
    const source = kernel(
      "%out: memref<512xi32>",
      `%first = tile.alloc : !tile.shared<32xi32>
      %second = tile.alloc : !tile.shared<32xi32>
      tile.per_thread (%t) {
        %writes = arith.cmpi ult, %t, %c32 : index
        scf.if %writes {
          %value = arith.index_cast %t : index to i32
          tile.set %value to %first[%t]
          tile.set %value to %second[%t]
        }
        %lane = arith.remui %t, %c32 : index
        %read = tile.get %first[%lane] : i32
        tile.set %read to %out[%t]
      }`,
      16,
    );
    const { tensors, ptx } = checkKernel(source, { target });
    expect(tensors.out.toArray()).toEqual(series(512, (t) => t % 32));
    expect(blockBarriers(ptx)).toHaveLength(1);
  });

  test("a ring's own barriers are enough, and without them it is refused (tilelang 2192)", () => {
    const source = kernel(
      "%A: memref<64x320xf16>, %B: memref<64x320xf16>, %C: memref<64x64xf32>",
      `%a = tile.alloc : !tile.shared<2x64x64xf16>
      %b = tile.alloc : !tile.shared<2x64x64xf16>
      %full = mbarrier.alloc count(4) : !mbarrier.group<2>
      %empty = mbarrier.alloc count(4) : !mbarrier.group<2>
      scf.for %i = %c0 to %c5 step %c1 {
        %slot = arith.remui %i, %c2 : index
        %lap = arith.divui %i, %c2 : index
        %other = arith.addi %lap, %c1 : index
        %k = arith.muli %i, %c64 : index
        tile.role warps(4 to 8) {
          mbarrier.wait %empty[%slot] parity(%other)
          tile.copy %A[0, %k] to %a[%slot]
          tile.copy %B[0, %k] to %b[%slot]
          mbarrier.arrive %full[%slot] per(warp)
        }
        tile.role warps(0 to 4) {
          mbarrier.wait %full[%slot] parity(%lap)
          %zero = arith.constant dense<0.0> : tensor<64x64xf32>
          %part = tile.gemm %a[%slot], %b[%slot], %zero transpose_b : tensor<64x64xf32>
          mbarrier.arrive %empty[%slot] per(warp)
          tile.atomic_add %part to %C
        }
      }`,
      8,
    );
    // The one block barrier follows the initialisation of the mbarriers.
    expect(blockBarriers(checkKernel(source, { target, schedules: [0, 1] }).ptx)).toHaveLength(1);
    expectRefusal(source.replaceAll(/.*mbarrier\..*/g, ""), /no barrier orders the two/, "tile.gemm");
  });

  test("a named barrier that one warp reaches twice is reported (vllm 26026)", () => {
    const meeting = (onEmptyTile: string) =>
      kernel(
        "%lengths: memref<3xi32>, %out: memref<3xi32>",
        `tile.role warps(0 to 1) {
          scf.for %tile = %c0 to %c3 step %c1 {
            %stored = tile.get %lengths[%tile] : i32
            %length = arith.index_cast %stored : i32 to index
            %empty = arith.cmpi eq, %length, %c0 : index
            scf.if %empty {
              named_barrier.${onEmptyTile} 1 threads(64)
            } else {
              named_barrier.sync 1 threads(64)
            }
          }
        }
        tile.role warps(1 to 2) {
          scf.for %tile = %c0 to %c3 step %c1 {
            tile.copy %lengths[%tile][1] to %out[%tile]
            named_barrier.sync 1 threads(64)
          }
        }`,
        2,
      );
    const args = { lengths: [0, 0, 3] };
    expect(checkKernel(meeting("sync"), { target, args }).tensors.out.toArray()).toEqual([0, 0, 3]);
    expect(() => simulate(meeting("arrive"), [HostTensor.from("i32", [3], args.lengths), output()])).toThrow(
      /twice|again|deadlock/,
    );
  });
});

describe("placement", () => {
  test("a swizzled tile after a small buffer keeps its alignment (tilelang 2379)", () => {
    const source = kernel(
      "%in: memref<64x64xbf16>, %out: memref<65x64xbf16>",
      `%small = tile.alloc : !tile.shared<64xbf16>
      %tile = tile.alloc : !tile.shared<64x64xbf16, #tile.shared_layout<slab = 128>>
      %full = mbarrier.alloc count(1) : !mbarrier.group<1>
      tile.copy %in[0] to %small
      mbarrier.arrive %full[0] expect(8192)
      nvgpu.tma_load %in to %tile signal %full[0]
      mbarrier.wait %full[0] parity(0)
      tile.copy %tile to %out[0, 0]
      tile.copy %small to %out[64]`,
    );
    const { tensors } = checkKernel(source, { target: "sm_100a" });
    expect(tensors.out.toArray().slice(0, 4096)).toEqual(tensors.in.toArray());
  });

  test("reused bytes are not cleared before their last read (tilelang 2699)", () => {
    const source = kernel(
      "%in: memref<4x128xf32>, %out: memref<4x128xf32>, %cleared: memref<512xf32>, %zero: f32",
      `%q = tile.alloc : !tile.shared<4x128xf32>
      %other = tile.alloc : !tile.shared<512xf32>
      tile.copy %in to %q
      %t = tile.load %q : tensor<4x128xf32>
      tile.fill %other with %zero
      tile.store %t to %out
      tile.copy %other to %cleared`,
    );
    const { tensors, plan } = checkKernel(source, { target, args: { zero: 0 } });
    expect(tensors.out.toArray()).toEqual(tensors.in.toArray());
    expect(plan.functions[0].steps.at(-1).sharedBytes).toBeLessThan(2 * 2048);
  });

  test("a TMEM store waits for every warp's load of its columns (triton 1993)", () => {
    const source = kernel(
      "%in: memref<128x128xf32>, %out: memref<128x128xf16>",
      `%scores = tmem.alloc : !tmem.buffer<128x128xf32>
      tile.copy %in to %scores
      %s = tmem.load %scores : tensor<128x128xf32>
      tmem.dealloc %scores
      %p = math.exp2 %s : tensor<128x128xf32>
      %half = arith.truncf %p : tensor<128x128xf32> to tensor<128x128xf16>
      %weights = tmem.alloc : !tmem.buffer<128x256xf16>
      tmem.store %half to %weights[0, 128]
      tile.copy %weights[0, 128] to %out`,
      8,
    );
    const { ptx } = checkKernel(source, { target: "sm_100a", schedules: [0, 1] });
    expect(ptx).toMatch(/tcgen05\.alloc.*, 128;/);
  });

  test("a pair allocates only once both blocks run (cutlass 3316)", () => {
    const args = { A: "random:256x64", B: "random:256x64", C: "zeros:256x256" };
    const { ptx } = checkKernel(example("gemm-pairs"), { target: "sm_100a", args });
    expect(ptx.slice(0, ptx.indexOf("tcgen05.alloc"))).toContain("barrier.cluster.wait");
    const lowered = printOp(lowerModule(loadModule(example("gemm-pairs")), { target: "sm_100a" }));
    const hasty = lowered.replace(/.*ptx\.cluster_arrive.*/, "").replace(/.*ptx\.cluster_wait.*/, "");
    const tensors = [
      HostTensor.zeros("bf16", [256, 64]),
      HostTensor.zeros("bf16", [256, 64]),
      output([256, 256]),
    ];
    expect(() => simulate(hasty, tensors, "sm_100a")).toThrow(/start|running|cluster barrier/);
  });
});
