/** The format of tensor maps, maps that a kernel makes, and maps of 4-bit elements. */
import { describe, expect, it } from "vitest";
import { Gpu } from "../../runtime/cuda/gpu.ts";
import { decodeTensorMap, encodeTensorMap } from "../../simulator/machine/tensor-map.ts";
import {
  copyShared,
  input,
  kernelCase,
  output,
  range,
  reportOf,
  resultOf,
  simulate,
  waitOn,
} from "./harness/cases.ts";
import { runOnGpu } from "./harness/on-gpu.ts";

const gpu = Gpu.find();
const isHopper = gpu?.computeCapability === 90;

const load = (map: string, corner: string, bytes: number) => `
  @%p0 mbarrier.init.shared::cta.b64 [%s+2048], 1; @%p0 mbarrier.arrive.expect_tx.shared::cta.b64 _, [%s+2048], ${bytes};
  @%p0 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%s], [${map}, {${corner}}], [%s+2048];
  bar.sync 0; ${waitOn("%s+2048", 0)}`;

const FIELDS = [
  "global_address %source",
  "rank 1",
  "elemtype 2",
  "global_dim 0, 16",
  "global_dim 1, 3",
  "global_stride 0, 64",
  "box_dim 0, 4",
  "box_dim 1, 2",
  "element_stride 0, 1",
  "element_stride 1, 1",
];
const PUBLISH =
  "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%made], [%s+1024], 128;";
const ACQUIRE = "fence.proxy.tensormap::generic.acquire.gpu [%made], 128;";
const making = (steps: string) =>
  kernelCase({
    threads: 32,
    buffers: {
      source: input("u32", 48, (index) => index + 1),
      made: output("u32", 32),
      out: output("u32", 8),
    },
    body: `setp.eq.u32 %p0, %t, 0; mad.lo.u32 %r0, %t, 4, %s; st.shared.u32 [%r0+1024], 0; bar.warp.sync -1;
    ${FIELDS.map((field) => {
      const [, name, operands] = /(\w+) (.*)/.exec(field);
      const type = /address|global_stride/.test(name) ? "b64" : "b32";
      return `@%p0 tensormap.replace.tile.${name}.shared::cta.b1024.${type} [%s+1024], ${operands};`;
    }).join("\n")}
    bar.warp.sync -1;
    ${steps}
    ${load("%made", "8, 2", 32)} ${copyShared("out", "%out", 0, 32, 32)}`,
  });

const madeOnDevice = making(PUBLISH + ACQUIRE);

it("a kernel makes a map, and loads through it", () => {
  expect(resultOf(madeOnDevice)).toEqual([41, 42, 43, 44, 0, 0, 0, 0]);
});

it.each([
  ["b4x16", 64, range(16, (index) => 16 + index)],
  ["b4x16_p64", 128, range(32, (index) => (index % 4 < 2 ? 16 + 2 * (index >> 2) + (index % 4) : 0))],
] as const)("a row of %s takes %i bytes of shared memory", (dtype, bytes, words) => {
  const testCase = kernelCase({
    target: "sm_100a",
    threads: 32,
    buffers: { source: input("u32", 32, (index) => index), out: output("u32", bytes / 4) },
    maps: {
      map: { buffer: "source", dtype, dims: [256, 1], strideBytes: [128], box: [128, 1], swizzle: "none" },
    },
    body: `setp.eq.u32 %p0, %t, 0; ${load("%map", "128, 0", 64)} ${copyShared("out", "%out", 0, bytes, 32)}`,
  });
  expect(resultOf(testCase)).toEqual(words);
});

describe("a map that the launch writes", () => {
  const EDIT = "@%p0 tensormap.replace.tile.global_dim.global.b1024.b32 [%made], 1, 2; bar.warp.sync -1;";
  const RELEASE = "fence.proxy.tensormap::generic.release.gpu;";
  const report = (steps: string) => reportOf(simulate(making(steps)));

  it.each([
    ["an acquire", PUBLISH, ".acquire on this map"],
    ["an acquire after its last write", PUBLISH + ACQUIRE + PUBLISH, ".acquire on this map"],
    ["an acquire of its own address", PUBLISH + ACQUIRE.replace("%made", "%source"), ".acquire on this map"],
    ["a release of an edit", PUBLISH + EDIT + ACQUIRE, ".release after the write"],
    ["the release before the acquire", PUBLISH + EDIT + ACQUIRE + RELEASE, ".acquire on this map"],
  ])("needs %s", (_, steps, missing) => {
    expect(report(steps)).toMatch(/error: no tensor map fence.*\[tensormap-fence\]/);
    expect(report(steps)).toContain(missing);
  });

  it("may be edited in place", () => {
    expect(resultOf(making(PUBLISH + EDIT + RELEASE + ACQUIRE))).toEqual(range(8, () => 0));
  });
});

/** Two images of 4 x 5 pixels with four channels, under a 3 x 3 filter with a padding of 1 and a stride of 2 along W. */
function im2colCase(start: string, offsets: string) {
  const im2col = { lowerCorner: [-1, -1], upperCorner: [-1, -1] };
  const map = {
    dtype: "u32",
    dims: [4, 5, 4, 2],
    strideBytes: [16, 80, 320],
    box: [4, 24],
    swizzle: "none",
  } as const;
  return kernelCase({
    threads: 32,
    buffers: { source: input("u32", 160, (index) => index + 1), out: output("u32", 96) },
    maps: { map: { ...map, buffer: "source", elementStrides: [1, 2, 1, 1], im2col } },
    body: `setp.eq.u32 %p0, %t, 0; ${load("%map", start, 384).replace("2d", "4d.im2col").replace("}], [%s+2048]", `$&, {${offsets}}`)}
      ${copyShared("out", "%out", 0, 384, 32)}`,
  });
}

it("an im2col load gives one filter tap for each pixel of the output, across rows and images", () => {
  const expected = range(24).flatMap((pixel) => {
    const at = pixel + 4;
    const [w, h, n] = [2 * (at % 3) - 1 + 2, (Math.floor(at / 3) % 4) - 1, Math.floor(at / 12)];
    return range(4, (channel) => (w < 5 && h >= 0 && n < 2 ? 4 * (20 * n + 5 * h + w) + channel + 1 : 0));
  });
  expect(resultOf(im2colCase("0, 1, 0, 0", "2, 0"))).toEqual(expected);
  expect(reportOf(simulate(im2colCase("0, 4, 0, 0", "0, 0")))).toContain(
    "W = 4, outside its bounds of -1 to 3",
  );
});

const SPECS = [
  ...[
    { dims: [64, 50, 9], im2col: { lowerCorner: [-300], upperCorner: [5] } },
    { dims: [64, 50, 40, 9], im2col: { lowerCorner: [-128, 2], upperCorner: [127, -7] } },
    { dims: [64, 50, 40, 30, 9], im2col: { lowerCorner: [-3, 2, 1], upperCorner: [-5, -16, 15] } },
  ].map((spec) => ({
    ...spec,
    dtype: "f16" as const,
    strideBytes: [128, 6400, 256000, 7680000].slice(0, spec.dims.length - 1),
    box: [32, 1000],
    swizzle: "64B" as const,
    elementStrides: spec.dims.map((_, axis) => (axis === 1 ? 3 : 1)),
    oobFill: "zero" as const,
  })),
  {
    dtype: "tf32",
    dims: [2 ** 32, 7, 1, 300, 5],
    strideBytes: [2 ** 39 + 16, 32, 2 ** 36, 48],
    box: [8, 3, 1, 256, 2],
    swizzle: "32B",
    elementStrides: [1, 8, 2, 3, 4],
    oobFill: "nan",
  },
  {
    dtype: "bf16",
    dims: [100],
    strideBytes: [],
    box: [64],
    swizzle: "128B",
    elementStrides: [1],
    oobFill: "zero",
  },
  {
    dtype: "f64",
    dims: [9, 9],
    strideBytes: [80],
    box: [2, 9],
    swizzle: "none",
    elementStrides: [1, 1],
    oobFill: "zero",
  },
] as const;

it.each(SPECS)("a map of $dtype keeps all of its fields", (spec) => {
  const whole = { ...spec, address: 2 ** 47 - 16 };
  expect(decodeTensorMap(encodeTensorMap(whole), 0)).toEqual(whole);
});

it("an im2col map has its box and corners where CuTe DSL puts them", () => {
  const map = encodeTensorMap({
    address: 0,
    dtype: "f16",
    dims: [64, 50, 40, 30, 9],
    strideBytes: [128, 6400, 256000, 7680000],
    box: [16, 16],
    swizzle: "none",
    elementStrides: [1, 1, 2, 3, 1],
    im2col: { lowerCorner: [-3, 2, 1], upperCorner: [-5, -7, -1] },
  });
  expect([...new Uint32Array(map.buffer, 52, 3)]).toEqual([0x0f000440, 0x7f3b045d, 0xf]);
});

describe.skipIf(!isHopper)("on the GPU", () => {
  it.each(SPECS)("the driver encodes a map of $dtype in the same way", (spec) => {
    const copy = range(
      16,
      (index) => `ld.u64 %d0, [%map+${8 * index}]; st.global.u64 [%out+${8 * index}], %d0;`,
    );
    const testCase = kernelCase({
      threads: 1,
      maps: { map: { ...spec, buffer: "out" } },
      body: copy.join("\n"),
    });
    expect(decodeTensorMap(runOnGpu(gpu, testCase).get("out"), 0)).toMatchObject(spec);
  });

  it("an im2col load gives the same pixels", () => {
    const testCase = im2colCase("0, 1, 0, 0", "2, 0");
    expect([...new Uint32Array(runOnGpu(gpu, testCase).get("out").slice().buffer)]).toEqual(
      resultOf(testCase),
    );
  });

  it("a kernel makes the same map", () => {
    const real = runOnGpu(gpu, madeOnDevice);
    const ours = new Uint8Array(Uint32Array.from(resultOf(madeOnDevice, "made")).buffer);
    expect([...real.get("made").subarray(8, 64)]).toEqual([...ours.subarray(8, 64)]);
    expect([...new Uint32Array(real.get("out").slice().buffer, 0, 8)]).toEqual(resultOf(madeOnDevice));
  });
});
