import { type TargetName, targets } from "../../targets/index.ts";

const times = (count, text) =>
  Array.from({ length: count }, (_, i) => text.replaceAll("#i", `#${i}`)).join(", ");

/** `%result = ...` lines get a fresh name; `%$` stands for the latest one. */
const everywhere = [
  ...["tid.y", "ntid.x", "ctaid.x", "nctaid.x", "laneid", "smid"].map(
    (name) => `%r = ptx.special register("${name}") : i32`,
  ),
  "%r = ptx.pack parts(%h, %h) : i32",
  '%r = ptx.asm text("brev.b32 $0, $1;") inputs(%w) : i32',
  '%r = ptx.asm_volatile text("mov.u32 $0, %clock;") : i32',
  "%r = ptx.pack parts(%w, %f) : i64",
  "%r = ptx.pack parts(%byte, %byte, %byte, %byte) : i32",
  "%r:4 = ptx.unpack word(%p) : f16, f16, f16, f16",
  "%r:2 = ptx.unpack word(%mask) : i8, i8",
  "%r = ptx.prmt a(%w) b(%s) selector(%one) : i32",
  ...["add", "min", "max"].map((kind) => `%r = ptx.redux value(%w) kind(${kind}) : i32`),
  "%r = ptx.lop3 a(%w) b(%s) c(%one) table(150) : i32",
  "%r = ptx.mul_hi a(%p) b(%p) signed : i64",
  "%r = ptx.cvt from(f32) to(f16x2) sources(%f, %f) : i32",
  "%r = ptx.cvt from(f32) to(tf32) sources(%f) : i32",
  ...["ex2", "lg2", "rcp", "rsqrt", "sqrt", "tanh", "sin", "cos"].map(
    (name) => `%r = ptx.approx operand(%f) function(${name}) : f32`,
  ),
  `%r:4 = ptx.ld[%p + 16] space(global) nc policy(%policy) if %g : ${times(4, "f32")}`,
  "%r:2 = ptx.ld[%s + -2] space(shared) : i8, i8",
  "%r = ptx.ld[%p] space(global) cache(cg) if %g : bf16",
  "%r = ptx.ld[%p] space(global) order(acquire) scope(sys) : i64",
  "ptx.st[%p] space(global) values(%h, %h) cache(cs) policy(%policy) if %g",
  "ptx.st[%s + 1] space(shared) values(%byte) order(volatile)",
  "%r = ptx.atom[%p] value(%w) space(global) kind(cas) type(b32) compare(%one) if %g : i32",
  "%r = ptx.atom[%s] value(%h) space(shared) kind(add) type(f16) : f16",
  "%r = ptx.atom[%p] value(%p) space(global) kind(add) type(s64) order(acq_rel) : i64",
  "ptx.red[%p] space(global) kind(add) type(bf16x2) values(%w, %w) if %g",
  "ptx.red[%p] space(global) kind(add) type(f32) values(%f, %f, %f, %f)",
  "ptx.red[%s] space(shared) kind(max) type(u32) values(%w) scope(cta)",
  "ptx.cp_async[%s + 16] source(%p) bytes(16) sourceOffset(32) sourceBytes(%w) if %g",
  "ptx.cp_async[%s] source(%p) bytes(4)",
  "ptx.cp_async_commit",
  "ptx.cp_async_wait pending(1)",
  "ptx.cp_async_arrive[%s] noinc",
  "%r = ptx.ldmatrix[%s] : i32",
  `%r:4 = ptx.ldmatrix[%s + 128] transpose : ${times(4, "i32")}`,
  "%r = ptx.shfl value(%f) lane(%one) mode(up) : f32",
  "%r = ptx.vote predicate(%g) mode(any) : i1",
  ...[
    ["f16", 16],
    ["bf16", 16],
    ["tf32", 8],
  ].map(
    ([type, k]) =>
      `%r:4 = ptx.mma k(${k}) aType(${type}) bType(${type}) dType(f32) a(${times(4, "%w")}) b(%w, %s) c(${times(4, "%f")}) : ${times(4, "f32")}`,
  ),
  `%r:4 = ptx.mma k(32) aType(f16) bType(f16) dType(f32) a(${times(4, "%w")}) b(${times(4, "%s")}) c(${times(4, "%f")}) metadata(%w) selector(1) : ${times(4, "f32")}`,
  "%r:2 = ptx.mma k(8) aType(f16) bType(f16) dType(f16) a(%w, %w) b(%w) c(%w, %s) : i32, i32",
  `%r:4 = ptx.mma k(32) aType(u8) bType(s8) dType(s32) a(${times(4, "%w")}) b(%w, %s) c(${times(4, "%s")}) : ${times(4, "i32")}`,
  "ptx.bar id(%one)",
  "ptx.bar id(%w) threads(%s) kind(arrive) divergent if %g",
  "ptx.bar_warp",
  'ptx.fence kind("acq_rel.gpu")',
  "ptx.mbarrier_init[%s + 8] count(%one) if %g",
  "ptx.mbarrier_arrive[%s]",
  "ptx.mbarrier_wait[%s] parity(%w) if %g",
  "%r = ptx.mbarrier_test[%s] parity(%one) if %g : i1",
  "ptx.mbarrier_inval[%s]",
  "ptx.trap if %g",
];

const fp8 = [
  "%r = ptx.cvt from(f32) to(e4m3x2) sources(%f, %f) : i16",
  "%r = ptx.cvt from(f16x2) to(e5m2x2) sources(%w) : i16",
  "%r = ptx.cvt from(e4m3x2) to(f16x2) sources(%mask) : i32",
  `%r:4 = ptx.mma k(32) aType(e4m3) bType(e5m2) dType(f32) a(${times(4, "%w")}) b(%w, %s) c(${times(4, "%f")}) : ${times(4, "f32")}`,
];

const clusters = [
  ...["cluster_ctarank", "cluster_nctarank", "clusterid.x"].map(
    (name) => `%r = ptx.special register("${name}") : i32`,
  ),
  "%r = ptx.elect : i1",
  "%r = ptx.mapa address(%s) rank(%one) : i32",
  '%r = ptx.ld[%s] space("shared::cluster") : i32',
  "ptx.stmatrix[%s] values(%w, %s) transpose",
  "ptx.cluster_arrive relaxed",
  "ptx.cluster_wait",
  ...["proxy.async.shared::cta", "proxy.async.global", "proxy.async", "mbarrier_init.release.cluster"].map(
    (kind) => `ptx.fence kind("${kind}")`,
  ),
  "ptx.mbarrier_expect[%s] bytes(%w)",
  "ptx.mbarrier_expect[%w] bytes(%w) remote",
  "ptx.mbarrier_arrive[%s] bytes(%w) if %g",
  "ptx.mbarrier_arrive[%w] count(%one) remote",
  "ptx.mbarrier_arrive[%w] bytes(%s) remote scope(cluster)",
  "ptx.mbarrier_wait[%s] parity(%one) scope(cluster)",
  "ptx.prefetch_tensormap map(%map)",
  "ptx.tma_prefetch map(%map) coordinates(%w)",
  "ptx.tma_load[%s + 1024] map(%map) barrier(%s) barrierOffset(8) coordinates(%w, %one) policy(%policy) if %g",
  "ptx.tma_store[%s] map(%map) coordinates(%w, %w, %w) policy(%policy)",
  "ptx.tma_store[%s] map(%map) coordinates(%w, %w) reduce(add) if %g",
  "ptx.bulk_load[%s] source(%p) bytes(%w) barrier(%s)",
  "ptx.bulk_store[%s] destination(%p) bytes(%w)",
  "ptx.bulk_commit",
  "ptx.bulk_wait pending(0) read",
  "ptx.pmevent",
  "ptx.griddepcontrol action(wait)",
  "ptx.griddepcontrol action(launch_dependents) if %g",
];

const multicast = ["ptx.tma_load[%s] map(%map) barrier(%s) coordinates(%w, %w) mask(%mask)"];

function wgmma(c: string, form: string): string[] {
  const count = c.split(",").length;
  const registers = times(count, "%$#i");
  return [
    `%n:${count} = ptx.wgmma_fence registers(${c})`,
    `%n:${count} = ptx.wgmma b(%p) ${form.replace(" ", " n(8) ")} c(${registers})`,
    "ptx.wgmma_commit",
    `%r:${count} = ptx.wgmma_wait pending(0) registers(${registers})`,
  ];
}

const hopper = [
  ...wgmma(times(4, "%f"), "accumulate(%true) aType(bf16) bType(bf16) dType(f32) a(%p) transposeA"),
  ...wgmma(times(4, "%f"), `accumulate(%g) aType(f16) bType(f16) dType(f32) a(${times(4, "%w")}) transposeB`),
  ...wgmma(times(4, "%f"), "accumulate(%true) aType(tf32) bType(tf32) dType(f32) a(%p)"),
  ...wgmma(times(2, "%w"), "accumulate(%g) aType(e4m3) bType(e5m2) dType(f16) a(%p)"),
  ...wgmma(times(4, "%w"), "accumulate(%true) aType(s8) bType(s8) dType(s32) a(%p)"),
];

const blackwell = (pair: string, hasInt8: boolean) => [
  `ptx.tcgen05_alloc[%s] columns(64) ${pair}`,
  `ptx.tcgen05_relinquish ${pair}`,
  `ptx.tma_load[%s] map(%map) barrier(%s) coordinates(%w, %w) ${pair}`,
  ...["f16", "tf32", "f8f6f4", ...(hasInt8 ? ["i8"] : [])].map(
    (kind, i) =>
      `ptx.tcgen05_mma d(%w) a(${i % 2 ? "%w" : "%p"}) b(%p) descriptor(%s) accumulate(%g) kind(${kind}) ${pair} if %g`,
  ),
  `ptx.tcgen05_mma d(%w) a(%p) b(%p) descriptor(%one) accumulate(%true) kind(mxf8f6f4) scaleA(%w) scaleB(%s) ${pair}`,
  `ptx.tcgen05_mma d(%w) a(%p) b(%p) descriptor(%one) accumulate(%g) kind(mxf4nvf4) scaleA(%w) scaleB(%s) scaleVector("4X") ${pair}`,
  `ptx.tcgen05_commit[%s] ${pair}`,
  `ptx.tcgen05_commit[%s + 8] mask(%mask) ${pair}`,
  ...["128x256b", "32x128b.warpx4", "64x128b.warpx2::02_13"].map(
    (shape) => `ptx.tcgen05_cp[%w + 4] source(%p) shape("${shape}") ${pair}`,
  ),
  `%n:4 = ptx.tcgen05_ld[%w] shape("16x256b") : ${times(4, "f32")}`,
  `%r:4 = ptx.tcgen05_wait kind(ld) registers(${times(4, "%$#i")})`,
  '%r = ptx.tcgen05_ld[%w + 8] shape("16x32bx2") half(4) packed : i32',
  'ptx.tcgen05_st[%w] shape("32x32b") values(%f, %f)',
  'ptx.tcgen05_st[%w] shape("16x32bx2") values(%w) half(2) packed',
  "ptx.tcgen05_wait kind(st)",
  "ptx.tcgen05_fence when(before)",
  "ptx.tcgen05_fence when(after)",
  `ptx.tcgen05_dealloc address(%w) columns(64) ${pair}`,
];

/** Results named %r are stored, so that no pass or assembler can drop their instruction. */
function kernel(name: string, lines: readonly string[], attributes = ""): string {
  let latest = "";
  const body = lines.flatMap((template, i) => {
    const line = template.replaceAll("%$", latest);
    const [, kind, count] = /^%([rn])(:\d+)? =/.exec(line) ?? [];
    if (!kind) return [line];
    latest = `%v${i}`;
    const named = line.replace(/^%[rn]/, latest);
    if (kind === "n") return [named];
    const sink = line.endsWith(": i1") ? `values(%w) if ${latest}` : `values(${latest}${count ? "#1" : ""})`;
    return [named, `ptx.st[%p + ${8 * i}] space(global) ${sink}`];
  });
  return `func.func @${name}(%p: i64, %map: i64 {ptx.tensor_map}, %w: i32, %f: f32, %h: f16, %mask: i16, %byte: i8)
    attributes {ptx.kernel, ptx.threads = 512${attributes}} {
  %one = arith.constant 1 : i32
  %true = arith.constant true
  %g = arith.cmpi sgt, %w, %one : i32
  %s = ptx.dynamic_shared : i32
  %policy = ptx.createpolicy priority(evict_first) : i64
  ${body.join("\n  ")}
  return
}`;
}

const pairedFloats = [
  ...["add", "sub", "mul"].flatMap((kind) =>
    ["", "contract", "upward"].map((flag) => `%r = ptx.f32x2 kind(${kind}) pairs(%p, %p) ${flag} : i64`),
  ),
  "%r = ptx.f32x2 kind(fma) pairs(%p, %p, %p) : i64",
  "%r = ptx.limit_magnitude value(%f) limit(%f) : f32",
];

const launchControl = [
  "ptx.try_cancel reply(%s) barrier(%w) if %g",
  "%r = ptx.query_cancel low(%p) high(%p) : i32",
];

const fp4 = [
  "%r = ptx.cvt from(f32) to(e2m1x2) sources(%f, %f) : i8",
  "%r = ptx.cvt from(e2m1x2) to(f16x2) sources(%byte) : i32",
];

const scaledMmas = ["1X", "2X", "4X"].map((size, i) => {
  const [k, type] = i === 0 ? [32, "e4m3"] : [64, "e2m1"];
  return `%r:4 = ptx.mma k(${k}) aType(${type}) bType(${type}) dType(f32) a(${times(4, "%w")}) b(%w, %s) c(${times(4, "%f")}) scaleA(%w) scaleB(%s) scaleVector("${size}") : ${times(4, "f32")}`;
});

/** Kernels that together hold every form of instruction that a target has. They are not meant to be run. */
export function instructionForms(target: TargetName, { inlineAssembly = true } = {}): string {
  const kernels = [
    kernel(
      "common",
      everywhere.filter((line) => inlineAssembly || !line.includes("ptx.asm")),
    ),
    kernel("prints", ['ptx.printf text("%d %lld\\0A") values(%w, %p) if %g']),
  ];
  const paired = ", ptx.cluster = 2";
  const { features } = targets[target];
  if (features.has("fp8")) kernels.push(kernel("fp8", fp8));
  if (features.has("fp4")) kernels.push(kernel("fp4", fp4));
  if (features.has("f32x2")) kernels.push(kernel("pairs", pairedFloats));
  if (features.has("launchControl")) kernels.push(kernel("cancels", launchControl));
  if (features.has("scaledMmaSync")) kernels.push(kernel("scaled", scaledMmas));
  if (features.has("clusters")) kernels.push(kernel("clusters", clusters, paired));
  if (features.has("multicast")) kernels.push(kernel("multicast", multicast, paired));
  if (features.has("setmaxnreg")) kernels.push(kernel("registers", ["ptx.setmaxnreg action(dec) count(96)"]));
  if (features.has("wgmma")) kernels.push(kernel("hopper", hopper));
  if (features.has("tcgen05")) {
    const hasInt8 = features.has("tcgen05Int8");
    kernels.push(
      kernel("single", blackwell("", hasInt8)),
      kernel("paired", blackwell("pair", hasInt8), paired),
    );
  }
  return kernels.join("\n");
}
