/** Gathers, scatters and atomics, on the simulator against the interpreter, and against values worked out here. */
import { describe, expect, it } from "vitest";
import { checkKernel, HostTensor } from "../harness/check-kernel.ts";

const TARGETS = ["sm_80", "sm_90a", "sm_100a"] as const;
const kernel = (
  parameters: string,
  body: string,
  { warps = 4, tiles = 1 } = {},
) => `func.func @f(${parameters}) {
  tile.grid (%i) to (${tiles}) step (1) warps(${warps}) {
    ${body}
  }
  return
}`;
const valuesOf = (tensor: HostTensor) =>
  Array.from({ length: tensor.shape.reduce((a, b) => a * b, 1) }, (_, i) => Number(tensor.reader()(i)));
/** Distinct, and partly outside 0 to 40. */
const rows = Array.from({ length: 21 }, (_, i) => ((i * 13) % 47) - 3);

describe.each(TARGETS)("on %s", (target) => {
  it.each([
    ["f32", 96, 4],
    ["bf16", 40, 1],
    ["i8", 7, 3],
  ])("rows of %s x %i are gathered and scattered under masks", (type, width, warps) => {
    const tile = `tensor<21x${width}x${type}>`;
    const source = kernel(
      `%X: memref<?x?x${type}>, %R: memref<21xi64>, %K: memref<21x${width}xi32>, %Y: memref<?x?x${type}>, %Z: memref<?x?x${type}>`,
      `%rows = tile.load %R : tensor<21xi64>
       %bits = tile.load %K : tensor<21x${width}xi32>
       %each = arith.trunci %bits : tensor<21x${width}xi32> to tensor<21x${width}xi1>
       %some = arith.trunci %rows : tensor<21xi64> to tensor<21xi1>
       %a = tile.gather_nd %X[%rows, 1] mask(%each) : ${tile}
       %b = tile.gather_nd %X[%rows, 0] mask(%some) : ${tile}
       tile.scatter %a to %Y[%rows, 0]
       tile.scatter %b to %Z[%rows, 2] mask(%each)`,
      { warps },
    );
    const shape = `40x${width}`;
    const K = HostTensor.from("i32", [21, width], (i) => (i * i) % 7);
    checkKernel(source, {
      target,
      args: { X: `random:${shape}`, R: rows, K, Y: `random:${shape}`, Z: `random:${shape}` },
    });
  });

  it("single elements go through shared memory and back", () => {
    const source = kernel(
      "%X: memref<21xf32>, %R: memref<21xi32>, %Y: memref<21xf32>, %Z: memref<40xf32>",
      `%x = tile.load %X : tensor<21xf32>
       %at = tile.load %R : tensor<21xi32>
       %table = tile.alloc : !tile.shared<40xf32>
       %fill = arith.constant -1.0 : f32
       tile.fill %table with %fill
       tile.scatter %x to %table[%at]
       %y = tile.gather_nd %table[%at] : tensor<21xf32>
       tile.store %y to %Y
       tile.copy %table to %Z`,
    );
    const X = rows.map((_, i) => i + 1);
    const { tensors } = checkKernel(source, { target, args: { X, R: rows, Y: "zeros", Z: "zeros" } });
    expect(valuesOf(tensors.Y)).toEqual(X.map((x, i) => (rows[i] >= 0 && rows[i] < 40 ? x : 0)));
    expect(valuesOf(tensors.Z)).toEqual(Array.from({ length: 40 }, (_, at) => X[rows.indexOf(at)] ?? -1));
  });

  const kinds = (types: string, names: string) =>
    types.split(" ").flatMap((type) => names.split(" ").map((name) => [name, type]));
  it.each([
    ...kinds("i16 i32 i64", "add min max umin umax and or xor exchange cas"),
    ...kinds("f16 bf16 f32 f64", "add min max exchange cas"),
  ])("atomic %s of %s gives the old values", (kind, type) => {
    const tile = `tensor<21x${type}>`;
    const source = kernel(
      `%M: memref<40x${type}>, %V: memref<21x${type}>, %R: memref<21xi32>, %Old: memref<21x${type}>`,
      `%v = tile.load %V : ${tile}
       %at = tile.load %R : tensor<21xi32>
       %expected = arith.constant dense<${type[0] === "i" ? "1" : "1.0"}> : ${tile}
       %old = tile.atomic ${kind} %v to %M[%at] ${kind === "cas" ? "compare(%expected)" : ""} : ${tile}
       %twice = arith.add${type[0] === "i" ? "i" : "f"} %old, %old : ${tile}
       tile.store %twice to %Old`,
    );
    const M = Array.from({ length: 40 }, (_, i) => (i % 5) - 2);
    const { tensors } = checkKernel(source, {
      target,
      args: { M, V: rows.map((_, i) => (i % 7) - 3), R: rows, Old: "zeros" },
    });
    expect(valuesOf(tensors.Old)).toEqual(rows.map((row) => 2 * (M[row] ?? 0)));
  });

  it("equal indices add up", () => {
    const source = kernel(
      "%R: memref<200xi32>, %H: memref<5x64xf32>",
      `%at = tile.load %R : tensor<200xi32>
       %ones = arith.constant dense<1.0> : tensor<200x64xf32>
       tile.atomic add %ones to %H[%at, 0]`,
      { tiles: 3, warps: 8 },
    );
    const { tensors } = checkKernel(source, {
      target,
      args: { R: Array.from({ length: 200 }, (_, i) => i % 8), H: "zeros" },
    });
    expect(new Set(valuesOf(tensors.H))).toEqual(new Set([75]));
  });

  const locked = (acquire: string, release: string) =>
    kernel(
      "%Lock: memref<1xi32>, %Sum: memref<256xf32>",
      `%free = arith.constant 0 : i32
       %held = arith.constant 1 : i32
       scf.while : () -> () {
         %was = tile.atomic cas %held to %Lock[0] compare(%free) order(${acquire}) : i32
         %again = arith.cmpi ne, %was, %free : i32
         scf.condition(%again)
       } do {
         scf.yield
       }
       %sum = tile.load %Sum : tensor<256xf32>
       %one = arith.constant dense<1.0> : tensor<256xf32>
       %more = arith.addf %sum, %one : tensor<256xf32>
       tile.store %more to %Sum
       tile.atomic_store %free to %Lock[0] order(${release})`,
      { tiles: 5 },
    );

  it("a lock guards plain loads and stores, if it acquires and releases", () => {
    const options = { target, args: { Lock: "zeros", Sum: "zeros" }, schedules: [1, 2, 3] };
    expect(new Set(valuesOf(checkKernel(locked("acquire", "release"), options).tensors.Sum))).toEqual(
      new Set([5]),
    );
    expect(() => checkKernel(locked("acquire", "relaxed"), options)).toThrow(/race/);
  });

  it("the last CTA to finish sums what all wrote", () => {
    const source = kernel(
      "%X: memref<6x128xi32>, %Parts: memref<6xi32>, %Count: memref<1xi32>, %Total: memref<1xi32>",
      `%x = tile.load %X[%i] : tensor<128xi32>
       %part = tile.reduce_all add %x : i32
       tile.set %part to %Parts[%i]
       %one = arith.constant 1 : i32
       %five = arith.constant 5 : i32
       %ticket = tile.atomic add %one to %Count[0] order(acq_rel) : i32
       %last = arith.cmpi eq, %ticket, %five : i32
       scf.if %last {
         %parts = tile.load %Parts : tensor<6xi32>
         %total = tile.reduce_all add %parts : i32
         tile.set %total to %Total[0]
       }`,
      { tiles: 6 },
    );
    const args = {
      X: HostTensor.from("i32", [6, 128], (i) => i),
      Parts: "zeros",
      Count: "zeros",
      Total: "zeros",
    };
    expect(valuesOf(checkKernel(source, { target, args }).tensors.Total)).toEqual([(767 * 768) / 2]);
  });
});

it.each(TARGETS)("gathers more rows than it has indices for, on %s", (target) => {
  const source = `
    func.func @k(%X: memref<?x?xi8>, %R: memref<3xi32>, %Y: memref<8x37xi8>) {
      tile.grid (%block) to (1) step (1) warps(4) {
        %rows = tile.load %R[0] : tensor<8xi32>
        %x = tile.gather %X[%block, 0] rows(%rows) : tensor<8x37xi8>
        tile.store %x to %Y
      }
      return
    }`;
  checkKernel(source, { target, args: { X: "random:20x29", R: [19, -1, 4] } });
});
