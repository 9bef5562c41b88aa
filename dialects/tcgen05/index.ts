import { NeedsFeatures } from "../../interfaces/features.ts";
import { type Access, MemoryAccesses } from "../../interfaces/memory-accesses.ts";
import { Synchronizes } from "../../interfaces/synchronization.ts";
import {
  attr,
  bitWidth,
  defineDialect,
  defineOp,
  elementCount,
  exactly,
  f4E2M1FN,
  f8E4M3FN,
  i1,
  i32,
  optional,
  type VerifyContext,
  type ViewOf,
} from "../../ir/index.ts";
import { IntegerType } from "../../ir/types.ts";
import {
  BARRIER_FORMAT,
  barrierOperands,
  barrierSlot,
  synchronizing,
  verifyBarrier,
  verifyClusterBarrier,
} from "../mbarrier/index.ts";
import {
  asyncCopyEffects,
  asyncRead,
  type CopyOperands,
  SCALES_FORMAT,
  SPARSE_FORMAT,
  TRANSPOSE_FORMAT,
  transposeFlags,
  verifyMma,
} from "../nvgpu/index.ts";
import { isFp8, scaleSpan } from "../nvgpu/mma-types.ts";
import { verifyMulticast, verifyPair } from "../tile/cluster.ts";
import {
  Collective,
  checked,
  elementOf,
  IndexOperand,
  keptSizes,
  MemoryRegion,
  type RegionOperand,
  type RegionPair,
  type ResolvedRegion,
  resolveCopy,
  resolved,
  resolveProblem,
  resolveRegion,
  resolveWith,
  sizesText,
} from "../tile/index.ts";
import { TmemBufferType, TmemRegion } from "../tmem/index.ts";

const SharedRegion = MemoryRegion(["shared"]);
const PAIR_FORMAT = "(`pair` $pair^)?";

export function holdsScales({ buffer }: Pick<RegionOperand, "buffer">): boolean {
  return TmemBufferType.is(buffer.type) && buffer.type.scales;
}

const isUnpacked = ({ buffer }: Pick<RegionOperand, "buffer">): boolean =>
  TmemBufferType.is(buffer.type) && buffer.type.unpacked === true;

/** The scales of `rows` rows of A, or columns of B, over `k` values. */
export function resolveScales(
  operand: RegionOperand,
  rows: number,
  k: number,
  packed: boolean,
): ResolvedRegion | string {
  if (!holdsScales(operand)) return `takes its scales from a 'scales' buffer, but got ${operand.buffer.type}`;
  const span = scaleSpan(packed ? f4E2M1FN : f8E4M3FN, elementOf(operand));
  const wanted = [rows, Math.ceil(k / span)];
  const region = resolveWith(operand, wanted, 2);
  if (typeof region === "string" || sizesText(keptSizes(region)) === sizesText(wanted)) return region;
  return `needs ${sizesText(wanted)} scales, one for each ${span} values of k, but has ${sizesText(keptSizes(region))}`;
}

function issued(kind: Access["kind"], region: ResolvedRegion | undefined, pair: boolean): Access[] {
  if (!region) return [];
  const proxy = region.space === "shared" ? "async" : undefined;
  return [{ kind, region, proxy, issuer: "leader", completion: { queue: "tcgen05" }, remote: pair }];
}

export const Tcgen05MmaOp = defineOp({
  name: "tcgen05.mma",
  summary: "Starts D = A*B, plus the old D if `accumulate` is true. One fixed thread of the role issues it.",
  description:
    "A is in shared memory or TMEM; f32 inputs are read as tf32. With `pair`, one block of a pair runs the " +
    "op for both: each holds its own rows of A and D, and half of B's columns, the even block the first " +
    "half. With `scales`, each 32 values of k in a row of A or column of B are multiplied by 2^(byte - 127). " +
    "With `packed`, each byte of A and B holds two f4E2M1FN, and scales of f8E4M3FN serve 16 values each. `sparse` " +
    "is as for `tile.gemm`, but for 16-bit inputs the metadata's elements (16b + 8h + r, 2j + w) and " +
    "(16b + 8w + r, 2j + h) change places.",
  operands: {
    a: MemoryRegion(["shared", "tmem"]),
    b: SharedRegion,
    d: TmemRegion,
    accumulate: exactly(i1),
    scaleA: optional(TmemRegion),
    scaleB: optional(TmemRegion),
    metadata: optional(TmemRegion),
  },
  attributes: { ...transposeFlags, pair: attr.flag, packed: attr.flag },
  traits: [Collective],
  effects: ({ a, b, d, scaleA, scaleB, metadata }) => [
    ...Object.entries({ a, b, scaleA, scaleB, metadata }).flatMap(([name, region]) =>
      asyncRead(name, region),
    ),
    { kind: "write", operand: "d", value: d.buffer, async: true },
  ],
  format:
    `$a \`,\` $b \`,\` $d ${TRANSPOSE_FORMAT} \`accumulate\` \`(\` $accumulate \`)\` ${PAIR_FORMAT} ` +
    `${SCALES_FORMAT} ${SPARSE_FORMAT} attr-dict`,
  verify(view, context) {
    const { a, d, scaleA, scaleB, metadata, packed } = view;
    const { m, n, k, types } = verifyMma(view, elementOf(d), context);
    if (metadata) checked(resolveRegion(metadata), context);
    if (types.d === "f16" && !isUnpacked(d))
      context.error(`keeps an f16 accumulator in an 'unpacked' buffer, but D is in ${d.buffer.type}`);
    if (holdsScales(a) || isUnpacked(a)) context.error(`cannot take A from ${a.buffer.type}`);
    if (view.pair) verifyPair(context);
    if (!scaleA && !scaleB) return;
    if (!scaleA || !scaleB) return context.error("needs scales for both A and B");
    if (types.d === "f16") context.error("takes scales only for an accumulator of f32, but D is f16");
    if (!isFp8(types.a) && !packed)
      context.error(`takes scales only for fp8 inputs or packed ones, but A is ${elementOf(a)}`);
    if (packed && (elementOf(scaleA) === f8E4M3FN) !== (elementOf(scaleB) === f8E4M3FN))
      context.error(`needs scales of one type, but has ${elementOf(scaleA)} and ${elementOf(scaleB)}`);
    checked(resolveScales(scaleA, m, k, packed), context);
    checked(resolveScales(scaleB, n, k, packed), context);
  },
});
MemoryAccesses.attach(Tcgen05MmaOp, (view) => {
  const { a, b, d, m, n, k } = resolved(resolveProblem(view));
  const scaleA = view.scaleA && resolved(resolveScales(view.scaleA, m, k, view.packed));
  const scaleB = view.scaleB && resolved(resolveScales(view.scaleB, n, k, view.packed));
  const metadata = view.metadata && resolved(resolveRegion(view.metadata));
  return [
    ...[a, b, scaleA, scaleB, metadata].flatMap((region) => issued("read", region, view.pair)),
    ...issued("write", d, view.pair),
  ];
});
export type Tcgen05Mma = ViewOf<typeof Tcgen05MmaOp>;

export const Tcgen05CommitOp = defineOp({
  name: "tcgen05.commit",
  summary: "One arrival on a barrier when the role's earlier MMAs and copies are complete.",
  description:
    "With `multicast`, one arrival in each block whose rank is a bit of the mask, instead of this one.",
  operands: { ...barrierOperands, multicast: optional(IndexOperand) },
  attributes: { pair: attr.flag },
  traits: [Collective],
  effects: synchronizing,
  format: `${BARRIER_FORMAT} ${PAIR_FORMAT} (\`multicast\` \`(\` $multicast^ \`)\`)? attr-dict`,
  verify(view, context) {
    verifyBarrier(view, context);
    if (view.pair) verifyPair(context);
    if (view.multicast === undefined) return;
    verifyMulticast(view.multicast, context);
    verifyClusterBarrier(view, context);
  },
});
Synchronizes.attach(Tcgen05CommitOp, (view) => [
  { kind: "commit", queue: "tcgen05", barrier: barrierSlot(view), remote: view.multicast !== undefined },
]);

/** The two sides of a `tcgen05.cp`. Scales are not paired axis by axis: only their counts must agree. */
export function resolveTmemCopy({ source, destination }: CopyOperands): RegionPair | string {
  if (!holdsScales(destination)) return resolveCopy(source, destination);
  const [from, to] = [resolveRegion(source), resolveRegion(destination)];
  if (typeof from === "string") return from;
  return typeof to === "string" ? to : { source: from, destination: to };
}

function staticCount(region: ResolvedRegion, context: VerifyContext): number {
  const sizes = keptSizes(region);
  if (sizes.every((size): size is number => typeof size === "number" && size > 0)) return elementCount(sizes);
  return context.error(`needs static, positive sizes, but has a region of ${sizesText(sizes)}`);
}

export const Tcgen05CpOp = defineOp({
  name: "tcgen05.cp",
  summary: "Starts a copy from shared memory to TMEM, which the role's later MMAs wait for.",
  description:
    "For RxG scales, the source's bytes in row-major order are blocks of 512: scale (i, j) is in block " +
    "(i/128)*(G/4) + j/4, at byte 16*(i%32) + 4*(i%128/32) + j%4. With `pair`, one block runs the op, and " +
    "each block of the pair copies from its own memory to its own.",
  operands: { source: SharedRegion, destination: TmemRegion },
  attributes: { pair: attr.flag },
  traits: [Collective],
  effects: (view) => asyncCopyEffects(view, "async"),
  format: `$source \`to\` $destination ${PAIR_FORMAT} attr-dict`,
  verify(view, context) {
    const { source, destination } = checked(resolveTmemCopy(view), context);
    const [from, to] = [source.element, destination.element];
    if (isUnpacked(destination)) context.error(`cannot unpack, but copies to ${destination.buffer.type}`);
    if (holdsScales(destination) ? bitWidth(from) !== 8 && !IntegerType.is(from) : from !== to) {
      context.error(`cannot convert, but copies ${from} to ${to}`);
    }
    const [has, needs] = [source, destination].map(
      (region) => (staticCount(region, context) * bitWidth(region.element)) / 8,
    );
    if (has !== needs) context.error(`copies ${has} bytes to ${needs} scales`);
    if (view.pair) verifyPair(context);
  },
});
MemoryAccesses.attach(Tcgen05CpOp, (view) => {
  const { source, destination } = resolved(resolveTmemCopy(view));
  return [...issued("read", source, view.pair), ...issued("write", destination, view.pair)];
});

export const Tcgen05FenceOp = defineOp({
  name: "tcgen05.fence",
  summary: "Orders TMEM accesses before a later barrier, or after an earlier one. The compiler inserts it.",
  attributes: { side: attr.enum(["before", "after"]) },
  effects: synchronizing,
  format: "$side attr-dict",
});
Synchronizes.attach(Tcgen05FenceOp, ({ side }) => [{ kind: "fence", fence: `tcgen05-${side}` }]);

export const tcgen05Dialect = defineDialect({
  name: "tcgen05",
  summary: "Blackwell's asynchronous tensor cores, which accumulate in tensor memory.",
  dependsOn: ["tile", "mbarrier", "nvgpu", "tmem"],
  operations: [Tcgen05MmaOp, Tcgen05CommitOp, Tcgen05CpOp, Tcgen05FenceOp],
});

NeedsFeatures.attach(Tcgen05MmaOp, ({ d }) => ["tcgen05", elementOf(d) === i32 && "tcgen05Int8"]);
NeedsFeatures.attach(Tcgen05CommitOp, () => ["tcgen05"]);
NeedsFeatures.attach(Tcgen05CpOp, () => ["tcgen05"]);
NeedsFeatures.attach(Tcgen05FenceOp, () => ["tcgen05"]);
