import { describe, expect, it } from "vitest";
import { readPtxasLog } from "../../backends/cubin/ptxas.ts";
import { build, compile, compileAsync, HostTensor, output } from "../../runtime/index.ts";
import { example, gpu } from "../harness/check-kernel.ts";

describe.each(["sim", "interp", ...(gpu ? ["cuda" as const] : [])] as const)("compile for %s", (device) => {
  it("allocates outputs, and serves tensors of any alignment", () => {
    const transpose = compile(example("transpose"), { device, cache: false });
    const flat = HostTensor.random("f16", [200]);
    const at = (offset: number, rows: number, columns: number) =>
      new HostTensor("f16", { shape: [rows, columns], strides: [columns, 1], offset }, flat.storage);
    for (const A of [at(0, 8, 16), at(1, 8, 16), at(0, 3, 5)]) {
      const [B] = transpose(A, output(A.shape.toReversed()));
      expect(B.toArray()).toEqual(A.permute([1, 0]).toArray());
    }
  });

  it("names a wrong argument", () => {
    const handoff = compile(example("handoff"), { device, cache: false });
    const value = HostTensor.from("i32", [1], [41]);
    expect(handoff(value, output())[0].toArray()).toEqual([42]);
    expect(() => handoff(value)).toThrow("'handoff' takes 2 arguments (in, out), but got 1");
    expect(() => handoff(value, value)).toThrow(
      "argument 'out' is written, so it may not overlap argument 'in'",
    );
    expect(() => handoff(41, output())).toThrow("argument 'in' must be a tensor");
    expect(() => handoff(output(), output())).toThrow("argument 'in' is not written");
  });
});

it("specialises on alignment, unless told not to", () => {
  const reliedOn = (columns: number, specialize: boolean) => {
    const args = [HostTensor.zeros("f16", [8, columns]), HostTensor.zeros("f16", [columns, 8])];
    const { plan } = compile(example("transpose"), { device: "sim", cache: false, specialize }).program(args);
    return plan.functions[0].arguments.map((argument) => argument.kind === "tensor" && argument.align);
  };
  expect(reliedOn(64, true)).toEqual([16, 16]);
  expect(reliedOn(65, true)).toEqual([2, 16]);
  expect(reliedOn(64, false)).toEqual([2, 2]);
});

it.skipIf(gpu)("points to the simulator when there is no driver", () => {
  expect(() => compile(example("handoff"))).toThrow(/no CUDA driver.*'sim'/);
});

it("turns ptxas's spills and notes into warnings", () => {
  const log = `ptxas info    : (C7510) Potential Performance Loss: wgmma.mma_async instructions are serialized
ptxas info    : Compiling entry function 'a' for 'sm_90a'
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 30 registers, used 1 barriers
ptxas info    : Compiling entry function 'b' for 'sm_90a'
    24 bytes stack frame, 20 bytes spill stores, 20 bytes spill loads
ptxas info    : Used 255 registers, used 1 barriers`;
  expect(readPtxasLog(log).warnings).toEqual([
    "ptxas: (C7510) Potential Performance Loss: wgmma.mma_async instructions are serialized",
    "ptxas: 'b' spills 20 bytes per thread beyond its 255 registers",
  ]);
});

it("names the mistakes that plain JavaScript allows", async () => {
  const source = example("handoff");
  const options = { device: "interp" };
  expect(() => compile(source, { ...options, taget: "sm_80" })).toThrow("did you mean 'target'");
  expect(() => compile(Buffer.from(source), options)).toThrow("must be IR as a string");
  expect(() => compile(source, { ...options, plugins: ["./p.js"] })).toThrow("must list imported plugins");
  expect(() => compile(source, { ...options, passOptions: ["a.b=1"] })).toThrow("must be an object");
  expect(() => compile(source, options)(new Int32Array(1), output())).toThrow(/'in' .* not a HostTensor/);
  await expect(build(source, { target: "sm_80", emit: "ptx", cach: false })).rejects.toThrow("'cache'");
  await expect(compileAsync(source, { ...options, plugins: [{ name: "p" }] })).rejects.toThrow("use compile");
});
