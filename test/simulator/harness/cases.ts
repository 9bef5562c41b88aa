/** Small PTX kernels for tests: a body, and the buffers that it works on. */
import { type NpyArray, npyItemBytes } from "../../../numerics/index.ts";
import { bytesOf } from "../../../simulator/cases/dtypes.ts";
import {
  CASE_TYPES,
  type CaseBuffer,
  type CaseParameter,
  type CaseResult,
  type CaseTypeName,
  type LaunchCase,
  runCase,
  valuesOf,
} from "../../../simulator/cases/index.ts";
import {
  formatSimDiagnostic,
  loadPtx,
  type SimulationOptions,
  type TensorMapSpec,
} from "../../../simulator/index.ts";
import { seededRandom } from "../../../simulator/machine/grid.ts";
import type { TargetName } from "../../../targets/index.ts";

export interface Case {
  readonly name: string;
  readonly target: TargetName;
  readonly ptx: string;
  readonly launch: LaunchCase;
}

export function bytesIn(array: ArrayBufferView): Uint8Array {
  return new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
}

export function output(dtype: CaseTypeName, length: number): CaseBuffer {
  return { dtype, shape: [length], bytes: length * npyItemBytes(CASE_TYPES[dtype].stored), rtol: 0, atol: 0 };
}

export function input(dtype: CaseTypeName, length: number, value: (index: number) => number): CaseBuffer {
  const values = Float64Array.from({ length }, (_, index) => value(index));
  const array: NpyArray = { dtype: "f8", shape: [length], bytes: bytesIn(values) };
  const Integers = { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array }[output(dtype, 1).bytes];
  return { ...output(dtype, length), input: bytesOf(dtype, array) ?? bytesIn(new Integers(values)) };
}

/** Numbers in (-2, 2), or bytes for an integer type. */
export function randomInput(dtype: CaseTypeName, length: number, seed: number): CaseBuffer {
  const random = seededRandom(seed);
  return input(dtype, length, () =>
    dtype.includes("f") ? (random(2 ** 24) / 2 ** 22 - 2) / 2 ** random(5) : random(2 ** 32),
  );
}

export interface KernelSpec {
  readonly name?: string;
  readonly target?: TargetName;
  /**
   * Finds %t (thread), %lane, %w (warp), %block, %rank and %s (shared memory) set, and the address of each buffer
   * and tensor map in a register of its name. %p<8>, %h<8>, %r<300> and %d<16> are free.
   */
  readonly body: string;
  /** Goes before the kernel. */
  readonly prelude?: string;
  readonly directives?: string;
  readonly threads?: number;
  readonly blocks?: number;
  readonly cluster?: number;
  readonly shared?: number;
  /** By default one buffer, `out`, of 256 u32. */
  readonly buffers?: Readonly<Record<string, CaseBuffer>>;
  readonly maps?: Readonly<Record<string, Omit<TensorMapSpec, "address"> & { buffer: string }>>;
}

export function kernelCase(spec: KernelSpec): Case {
  const {
    name = "k",
    target = "sm_90a",
    threads = 64,
    blocks = 1,
    cluster = 1,
    shared = 4096,
    maps = {},
  } = spec;
  const buffers = spec.buffers ?? { out: output("u32", 256) };
  const declarations = [
    ...Object.keys(buffers).map((buffer) => `.param .u64 p_${buffer}`),
    ...Object.keys(maps).map((map) => `.param .align 64 .b8 p_${map}[128]`),
  ];
  const ptx = `.version ${target === "sm_110a" ? "9.0" : "8.8"}
.target ${target}
.address_size 64
.extern .shared .align 1024 .b8 smem[];
${spec.prelude ?? ""}
.visible .entry k(${declarations.join(", ")})
${cluster > 1 ? `.reqnctapercluster ${cluster}` : ""} ${spec.directives ?? ""}
{
.reg .pred %p<8>;
.reg .b16 %h<8>;
.reg .b32 %t, %lane, %w, %block, %rank, %s, %r<300>;
.reg .b64 ${[...Object.keys({ ...buffers, ...maps }).map((each) => `%${each}, `), "%d<16>"].join("")};
mov.u32 %t, %tid.x; and.b32 %lane, %t, 31; shr.u32 %w, %t, 5; mov.u32 %block, %ctaid.x; mov.u32 %s, smem;
${cluster > 1 ? "mov.u32 %rank, %cluster_ctarank;" : ""}
${Object.keys(buffers)
  .map((buffer) => `ld.param.u64 %${buffer}, [p_${buffer}];`)
  .join(" ")}
${Object.keys(maps)
  .map((map) => `mov.b64 %${map}, p_${map}; cvta.param.u64 %${map}, %${map};`)
  .join(" ")}
${spec.body.replace(/^ +/gm, "")}
ret;
}
`;
  const params: CaseParameter[] = [
    ...Object.keys(buffers).map((buffer) => ({ buffer, offset: 0 })),
    ...Object.values(maps).map(({ buffer, ...tensorMap }) => ({ buffer, offset: 0, tensorMap })),
  ];
  const launch = {
    kernel: "k",
    grid: [blocks],
    block: [threads],
    cluster: [cluster],
    dynamicSharedBytes: shared,
    buffers: new Map(Object.entries(buffers)),
    params,
  };
  return { name, target, ptx, launch };
}

export function simulate({ ptx, launch, name }: Case, options: SimulationOptions = {}): CaseResult {
  return runCase(loadPtx(ptx, `${name}.ptx`), launch, options);
}

export function reportOf({ diagnostics }: Pick<CaseResult, "diagnostics">): string {
  return diagnostics.map(formatSimDiagnostic).join("\n");
}

/** The values of a buffer after a run that must have no diagnostic. */
export function resultOf(testCase: Case, buffer = "out", options: SimulationOptions = {}): number[] {
  const result = simulate(testCase, options);
  if (result.diagnostics.length > 0) throw new Error(reportOf(result));
  return [...valuesOf(testCase.launch.buffers.get(buffer).dtype, result.buffers.get(buffer))];
}

export function range<T = number>(length: number, value: (index: number) => T = (index) => index as T): T[] {
  return Array.from({ length }, (_, index) => value(index));
}

/** `{%r10, %r11, ...}`. */
export function registers(first: number, count: number): string {
  return `{${range(count, (index) => `%r${first + index}`).join(", ")}}`;
}

let labels = 0;

export function waitOn(barrier: string, parity: number | string, modifiers = ""): string {
  const label = `WAIT${labels++}`;
  return `${label}: mbarrier.try_wait.parity${modifiers}.shared::cta.b64 %p7, [${barrier}], ${parity};\n@!%p7 bra ${label};`;
}

/** All threads copy `bytes` bytes between a global buffer and shared memory. Uses %r290-%r292, %d15 and %p6. */
export function copyShared(
  direction: "in" | "out",
  buffer: string,
  offset: number,
  bytes: number,
  threads: number,
): string {
  const label = `COPY${labels++}`;
  const [global, shared] = ["[%d15]", `[%r291+${offset}]`];
  return `shl.b32 %r290, %t, 2;
    ${label}: setp.lt.u32 %p6, %r290, ${bytes}; cvt.u64.u32 %d15, %r290; add.u64 %d15, %d15, ${buffer}; add.u32 %r291, %s, %r290;
    @%p6 ${direction === "in" ? `ld.global.b32 %r292, ${global}` : `ld.shared.b32 %r292, ${shared}`};
    @%p6 ${direction === "in" ? `st.shared.b32 ${shared}, %r292` : `st.global.b32 ${global}, %r292`};
    add.u32 %r290, %r290, ${4 * threads};
    @%p6 bra ${label};`;
}

/** Each thread moves `count` registers from %r`first` on, to or from consecutive words of a buffer. Uses %d14. */
export function moveRegisters(direction: "in" | "out", buffer: string, first: number, count: number): string {
  const move = (index: number) =>
    direction === "in"
      ? `ld.global.b32 %r${first + index}, [%d14+${4 * index}];`
      : `st.global.b32 [%d14+${4 * index}], %r${first + index};`;
  return `mad.wide.u32 %d14, %t, ${4 * count}, ${buffer}; ${range(count, move).join(" ")}`;
}
