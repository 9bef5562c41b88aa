/** Mistakes that a lowering could plausibly make. Each replaces one piece of text in one file. */
export interface Fault {
  readonly name: string;
  readonly file: string;
  readonly right: string;
  readonly wrong: string;
}

export const faults: readonly Fault[] = [
  {
    name: "a dropped barrier",
    file: "transforms/sync/barriers.ts",
    right: "SyncOp.build({ per }, step.op.location)",
    wrong: 'SyncOp.build({ per: "warp" }, step.op.location)',
  },
  {
    name: "a proxy fence for the wrong memory",
    file: "transforms/sync/fences.ts",
    right: "FenceProxyOp.build({ space }, location)",
    wrong: 'FenceProxyOp.build({ space: "global" }, location)',
  },
  {
    name: "a swizzle keyed on the wrong address bits",
    file: "conversion/thread/thread-builder.ts",
    right: "this.div(offset, LINE_BYTES)",
    wrong: "this.div(offset, layout.slabBytes)",
  },
  {
    name: "the tensor map's swizzle codes in a matrix descriptor",
    file: "analysis/instructions/matrix-descriptor.ts",
    right: "32: 3, 64: 2, 128: 1",
    wrong: "32: 1, 64: 2, 128: 3",
  },
  {
    name: "an off-by-one mask",
    file: "conversion/thread/access/accessor.ts",
    right: 't.compare("sgt", room(high), offset)',
    wrong: 't.compare("sge", room(high), offset)',
  },
  {
    name: "padding counted in a reduction",
    file: "conversion/tile-to-ptx/reductions.ts",
    right: "start.max + offset[dim] < extent ||",
    wrong: "offset[dim] < extent ||",
  },
  {
    name: "an atomic done by every thread that holds a copy",
    file: "conversion/thread/access/moves.ts",
    right: "t.all([owner, accessor.inside(offset)])",
    wrong: "accessor.inside(offset)",
  },
  {
    name: "a stage released while its product is in flight",
    file: "transforms/schedule/mmas/in-flight.ts",
    right: "WgmmaWaitOp, { pending: 1 }",
    wrong: "WgmmaWaitOp, { pending: 2 }",
  },
  {
    name: "a dropped wait after a store to TMEM",
    file: "conversion/tmem-to-ptx/transfers.ts",
    right: '{ kind: "st", registers: [] }',
    wrong: '{ kind: "ld", registers: [] }',
  },
  {
    name: "TMEM that is never freed",
    file: "transforms/memory/place-tmem.ts",
    right: "builder.create(TmemReleaseOp, { reservation: reservation.result, pair });",
    wrong: "",
  },
];
