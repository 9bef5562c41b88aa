/** A kernel that fills tensor memory, issues some tcgen05 operations, and reads it all back. */
import { expect } from "vitest";
import { assemble } from "../../../backends/cubin/ptxas.ts";
import { type FloatFormat, f16 } from "../../../numerics/index.ts";
import { Gpu } from "../../../runtime/cuda/gpu.ts";
import { type TargetName, targets } from "../../../targets/index.ts";
import { AFTER, BEFORE } from "../kernels/tensor-cores.ts";
import {
  type Case,
  copyShared,
  input,
  kernelCase,
  moveRegisters,
  range,
  registers,
  resultOf,
  waitOn,
} from "./cases.ts";
import { small } from "./expecting.ts";
import { runOnGpu } from "./on-gpu.ts";

const COLUMNS = 128;
export const IMAGE_BYTES = 0x8000;
const SYNC = `${BEFORE} barrier.cluster.arrive; barrier.cluster.wait; ${AFTER}`;

export interface Setup {
  /** Each block's shared memory from address 0x400 on. */
  readonly shared?: readonly Uint8Array[];
  readonly cells?: (lane: number, column: number, rank: number) => number;
  /** Run by one thread of the leader, and committed. %r0 is the address of the allocation. */
  readonly issue?: string;
  /** Run by every warp. %r1 is the address of its own lanes. */
  readonly move?: string;
  readonly group?: number;
  readonly target?: TargetName;
}

export function tmemCase({
  shared = [],
  cells = () => 0,
  issue = "",
  move = "",
  group = 1,
  target = "sm_100a",
}: Setup): Case {
  const words = 128 * COLUMNS;
  const all = `32x32b.x${COLUMNS}.b32`;
  return kernelCase({
    target,
    threads: 128,
    blocks: group,
    cluster: group,
    shared: IMAGE_BYTES + 16,
    buffers: {
      image: input(
        "u8",
        group * IMAGE_BYTES,
        (index) => shared[Math.floor(index / IMAGE_BYTES)]?.[index % IMAGE_BYTES] ?? 0,
      ),
      out: input("u32", group * words, (index) =>
        cells((index >> 7) % 128, index % COLUMNS, Math.floor(index / words)),
      ),
    },
    body: `setp.eq.u32 %p0, %t, 0; setp.eq.u32 %p1, %w, 0; setp.eq.and.u32 %p2, %block, 0, %p0; mov.b16 %h0, ${2 ** group - 1};
      mad.wide.u32 %image, %block, ${IMAGE_BYTES}, %image; mad.wide.u32 %out, %block, ${4 * words}, %out;
      ${shared.length > 0 ? copyShared("in", "%image", 0, IMAGE_BYTES, 128) : ""} fence.proxy.async; ${SYNC}
      @%p0 mbarrier.init.shared::cta.b64 [%s+${IMAGE_BYTES}], 1;
      @%p1 tcgen05.alloc.cta_group::${group}.sync.aligned.shared::cta.b32 [%s+${IMAGE_BYTES + 8}], ${COLUMNS};
      ${SYNC} ld.shared.b32 %r0, [%s+${IMAGE_BYTES + 8}]; mad.lo.u32 %r1, %w, 0x200000, %r0;
      ${moveRegisters("in", "%out", 100, COLUMNS)} tcgen05.st.sync.aligned.${all} [%r1], ${registers(100, COLUMNS)}; tcgen05.wait::st.sync.aligned;
      ${SYNC} @!%p2 bra ISSUED;
      ${issue.replaceAll("cta_group::G", `cta_group::${group}`)}
      tcgen05.commit.cta_group::${group}.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [%s+${IMAGE_BYTES}], %h0;
      ISSUED: ${waitOn(`%s+${IMAGE_BYTES}`, 0)} ${AFTER}
      ${move}
      tcgen05.ld.sync.aligned.${all} ${registers(100, COLUMNS)}, [%r1]; tcgen05.wait::ld.sync.aligned; ${moveRegisters("out", "%out", 100, COLUMNS)}
      ${SYNC} @%p1 tcgen05.dealloc.cta_group::${group}.sync.aligned.b32 %r0, ${COLUMNS};`,
  });
}

const gpu = Gpu.find();
const chip = gpu && targets[gpu.bestTarget()].features.has("tcgen05") ? gpu.bestTarget() : undefined;

/** The cells afterwards. On a GPU with tensor memory, the chip must leave the same bits. */
export function run(setup: Setup): (lane: number, column: number, rank?: number) => number {
  const probe = tmemCase({ target: chip, ...setup });
  const cells = resultOf(probe);
  const chipLacksIt = setup.issue?.includes("kind::i8") && !targets[probe.target].features.has("tcgen05Int8");
  if (probe.target === chip && !chipLacksIt)
    expect(cells, "the simulator beside the GPU").toEqual([
      ...new Uint32Array(runOnGpu(gpu, probe).get("out").buffer),
    ]);
  else assemble(tmemCase(setup).ptx, setup.target ?? "sm_100a");
  return (lane, column, rank = 0) => cells[(128 * rank + lane) * COLUMNS + column];
}

/** Unswizzled K-major rows of 32 bytes: each half of a row is a slot of `perSlot` packed elements. */
export function writeOperand(
  image: Uint8Array,
  start: number,
  rows: number,
  format: FloatFormat,
  perSlot: number,
  value: (row: number, k: number) => number,
): string {
  for (let row = 0; row < rows; row++) {
    for (const half of [0, 1]) {
      const slot = range(perSlot).reduce(
        (bits, index) =>
          bits | (BigInt(format.encode(value(row, half * perSlot + index))) << BigInt(index * format.width)),
        0n,
      );
      image.set(
        range(16, (byte) => Number((slot >> BigInt(8 * byte)) & 255n)),
        start + 256 * (row >> 3) + 128 * half + 16 * (row & 7),
      );
    }
  }
  return `0x${(0x401000080000n + BigInt((0x400 + start) >> 4)).toString(16)}`;
}

export const [a, b] = [small(3), small(4)];
export const grid = <T>(rows: number, columns: number, value: (row: number, column: number) => T) =>
  range(rows, (row) => range(columns, (column) => value(row, column)));
export const idesc = (m: number, n: number, fields: number) => fields | ((n >> 3) << 17) | ((m >> 4) << 24);
export const F32_D = 0x10;

/** Images in which each block has its share of A and B, and the two descriptors. */
export function operands(m: number, n: number, group = 1, [aFormat, bFormat] = [f16, f16], perSlot = 8) {
  const shared = range(group, () => new Uint8Array(IMAGE_BYTES));
  const [descriptors] = shared.map((image, rank) => [
    writeOperand(image, 0, m / group, aFormat, perSlot, (row, k) => a((rank * m) / group + row, k)),
    writeOperand(image, 0x2000, n / group, bFormat, perSlot, (row, k) => b((rank * n) / group + row, k)),
  ]);
  return { shared, group, aDescriptor: descriptors[0], bDescriptor: descriptors[1] };
}
