/** Asynchronous copies: boxes that hang over every edge, in each swizzle. */
import type { CaseTypeName } from "../../../simulator/cases/index.ts";
import type { TensorMapSpec } from "../../../simulator/index.ts";
import { TENSOR_MAP_TYPES } from "../../../simulator/machine/tensor-map.ts";
import { copyShared, kernelCase, output, randomInput, waitOn } from "../harness/cases.ts";
import { wholeOutput } from "./probe.ts";

type Layout = Omit<TensorMapSpec, "address">;

const BARRIER = 8192;
const TENSOR_BYTES = 32768;

function boxBytes({ box, dtype, elementStrides }: Layout): number {
  return box.reduce(
    (bytes, extent, axis) => bytes * Math.ceil(extent / (elementStrides?.[axis] ?? 1)),
    TENSOR_MAP_TYPES[dtype],
  );
}

function tensor(dtype: string, seed: number) {
  const stored = ({ tf32: "f32", s32: "i32" }[dtype] ?? dtype) as CaseTypeName;
  return randomInput(stored, TENSOR_BYTES / output(stored, 1).bytes, seed);
}

function nameOf(
  what: string,
  { dtype, dims, box, swizzle, elementStrides, oobFill }: Layout,
  corner: number[],
): string {
  return `${what} ${dtype} ${box.join("x")} of ${dims.join("x")} at ${corner}, swizzle ${swizzle}${elementStrides ? ", strided" : ""}${oobFill ? ", NaN fill" : ""}`;
}

function load(layout: Layout, corner: number[]) {
  const bytes = boxBytes(layout);
  return kernelCase({
    name: nameOf("TMA load", layout, corner),
    shared: BARRIER + 8,
    buffers: { a: tensor(layout.dtype, 1), out: output("u8", bytes) },
    maps: { map: { buffer: "a", ...layout } },
    body: `setp.eq.u32 %p0, %t, 0;
      @%p0 mbarrier.init.shared::cta.b64 [%s+${BARRIER}], 1;
      fence.proxy.async; bar.sync 0;
      @%p0 mbarrier.arrive.expect_tx.shared::cta.b64 _, [%s+${BARRIER}], ${bytes};
      @%p0 cp.async.bulk.tensor.${corner.length}d.shared::cluster.global.mbarrier::complete_tx::bytes [%s], [%map, {${corner}}], [%s+${BARRIER}];
      ${waitOn(`%s+${BARRIER}`, 0)}
      ${copyShared("out", "%out", 0, bytes, 64)}`,
  });
}

function storing(name: string, dtype: string, bytes: number, instruction: string, layout?: Layout) {
  return kernelCase({
    name,
    shared: bytes,
    buffers: { a: tensor(dtype, 1), out: tensor(dtype, 2) },
    maps: layout && { map: { buffer: "out", ...layout } },
    body: `${copyShared("in", "%a", 0, bytes, 64)}
      fence.proxy.async; bar.sync 0; setp.eq.u32 %p0, %t, 0;
      @%p0 ${instruction};
      cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;`,
  });
}

function store(layout: Layout, corner: number[], reduction = "") {
  const opcode = `cp${reduction && ".reduce"}.async.bulk.tensor.${corner.length}d.global.shared::cta${reduction}.bulk_group`;
  return storing(
    nameOf(`TMA store${reduction}`, layout, corner),
    layout.dtype,
    boxBytes(layout),
    `${opcode} [%map, {${corner}}], [%s]`,
    layout,
  );
}

function matrix(dtype: Layout["dtype"], rowBytes: number, columns = 72): Layout {
  const swizzle = rowBytes === 48 ? "none" : (`${rowBytes}B` as "32B");
  return {
    dtype,
    dims: [columns, 37],
    strideBytes: [320],
    box: [rowBytes / TENSOR_MAP_TYPES[dtype], 24],
    swizzle,
  };
}

const fiveAxes: Layout = {
  dtype: "u8",
  dims: [40, 3, 4, 2, 3],
  strideBytes: [48, 160, 640, 1280],
  box: [32, 2, 3, 2, 2],
  swizzle: "none",
};

export const copyProbes = [
  ...[48, 32, 64, 128].flatMap((rowBytes) => [
    load(matrix("f16", rowBytes), [64, 20]),
    load(matrix("f16", rowBytes), [-8, -3]),
    store(matrix("f16", rowBytes), [64, 20]),
  ]),
  load(matrix("f16", 128, 69), [32, 0]),
  store(matrix("f16", 128, 69), [32, 0]),
  load({ ...matrix("f32", 64), oobFill: "nan" }, [64, 30]),
  load(matrix("tf32", 128), [0, 0]),
  load({ ...matrix("f32", 48), elementStrides: [1, 5] }, [8, 20]),
  load(fiveAxes, [16, 2, -1, 1, 0]),
  store(fiveAxes, [16, 2, 2, 0, 1]),
  load({ dtype: "f32", dims: [101], strideBytes: [], box: [64], swizzle: "none" }, [52]),
  store(matrix("f32", 128), [48, 20], ".add"),
  store(matrix("bf16", 64), [48, 20], ".add"),
  store(matrix("f16", 32), [0, 0], ".max"),
  store(matrix("s32", 48), [0, 0], ".min"),
  ...["f32 add.f32", "bf16 add.noftz.bf16", "u32 xor.b32", "u32 inc.u32"].map((form) => {
    const [dtype, reduction] = form.split(" ");
    return storing(
      `flat bulk ${reduction}`,
      dtype,
      1008,
      `cp.reduce.async.bulk.global.shared::cta.bulk_group.${reduction} [%out+32], [%s], 1008`,
    );
  }),
  kernelCase({
    name: "cp.async with a source size",
    buffers: { a: randomInput("u32", 256, 1), out: output("u32", 256) },
    body: `mad.lo.u32 %r0, %t, 16, %s; mad.wide.u32 %d0, %t, 16, %a; rem.u32 %r1, %t, 17;
      cp.async.cg.shared.global [%r0], [%d0], 16, %r1;
      cp.async.wait_all; bar.sync 0; ${copyShared("out", "%out", 0, 1024, 64)}`,
  }),
].map(wholeOutput);
