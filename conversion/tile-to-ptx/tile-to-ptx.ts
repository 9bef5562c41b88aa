/** Lowers what is left of the tile dialect, apart from grids and roles, to one thread's scalars and `ptx` ops. */

import * as arith from "../../dialects/arith/index.ts";
import { FuncOp } from "../../dialects/func/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { AddressOp } from "../../dialects/tile/index.ts";
import { IntegerAttr } from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { eliminateCommonSubexpressions } from "../../rewrites/index.ts";
import { targets } from "../../targets/index.ts";
import { targetOption } from "../../transforms/target-option.ts";
import { lowerToThreads, threadPattern } from "../thread/index.ts";
import { combinerPatterns } from "./combiners.ts";
import { elementwisePatterns } from "./elementwise.ts";
import { lowerGemmToFmas } from "./gemm-to-fmas.ts";
import { indexedPatterns } from "./indexed.ts";
import { lowerInlinePtx } from "./inline-ptx.ts";
import { memoryPatterns } from "./memory.ts";
import { lowerPrint } from "./print.ts";
import { lowerRandom } from "./random.ts";
import { rearrangementPatterns } from "./rearrangements.ts";
import { reductionPatterns } from "./reductions.ts";
import { lowerCompareExchange } from "./sorting.ts";

const lowerAddress = threadPattern(AddressOp, ({ buffer }, t) => {
  const offset = t.builder.definingOp(buffer)?.attributes.offset;
  if (!IntegerAttr.is(offset))
    return t.fail(
      `${buffer.type} has no place in shared memory; run tile-place-shared before lowering to threads`,
    );
  const base = t.create(ptx.DynamicSharedOp, {}).result;
  return offset.value === 0n ? base : t.binary(arith.AddIOp, base, Number(offset.value));
});

const patterns = [
  ...elementwisePatterns,
  ...rearrangementPatterns,
  ...reductionPatterns,
  ...combinerPatterns,
  ...memoryPatterns,
  ...indexedPatterns,
  lowerCompareExchange,
  lowerRandom,
  lowerInlinePtx,
  lowerGemmToFmas,
  lowerPrint,
  lowerAddress,
];

export const tileToPtxPass = definePass({
  name: "tile-to-ptx",
  summary: "Lowers tensors, regions and buffers to one thread's scalars and ptx ops.",
  anchor: FuncOp,
  options: { target: targetOption },
  run(func, { target }, { registry }) {
    const lowered = lowerToThreads(func, patterns, targets[target], registry);
    // This also drops the allocs, whose only use was to give addresses.
    return lowered === func ? func : eliminateCommonSubexpressions(lowered);
  },
});
