/** The lowest PTX ISA version that a module needs. A driver compiles PTX only up to its own version. */

import type { Kernel } from "../../dialects/ptx/index.ts";
import { AsmOp, AsmVolatileOp } from "../../dialects/ptx/index.ts";
import { findOp } from "../../ir/index.ts";
import type { Target } from "../../targets/index.ts";
import { tensorMapBytes } from "../plan/format.ts";

/** The forms that came later than some target that has them. A test compares each row with ptxas. */
const introduced: readonly (readonly [version: string, form: RegExp])[] = [
  ["7.1", /\bcvt\.f32\.bf16\b|\bmbarrier\.\w+\.parity/],
  ["7.4", /\bcreatepolicy\b|\.L[12]::/],
  ["7.7", /\bcvta\.param\b/],
  ["7.8", /::cta\b/],
  ["8.1", /\.satfinite\.b?f16|\b(red|atom)\.\S*\.v[248]\./],
  ["8.2", /\bwgmma\.mma_async\.sp\b/],
  ["8.3", /\.b128\b/],
  ["8.4", /\bmma\.sync\S*\.e[45]m[23]\b|\bwgmma\S*\.(s8\.u8|u8\.s8)\b/],
  ["8.5", /::ordered_metadata\b/],
  ["8.6", /\bcp\.async\.bulk(\.tensor\.\dd)?\.shared::cta\.global|\bfence\.(acquire|release)\b/],
  ["8.7", /\.kind::mxf4nvf4\b/],
  ["8.8", /\.block(16|32)\b/],
];

const FP8_ON_ADA = ["8.1", /\.e[45]m[23]x2\b/] as const;

/** Inline assembly may hold forms that the table lacks, so it gets at least this. */
const INLINE_ASSEMBLY_VERSION = "8.7";

/** Before version 8.1 a kernel's parameters could take no more. */
const SMALL_PARAMETER_BYTES = 4352;

/** With the most padding that alignment can add. */
function parameterBytes({ parameters }: Kernel): number {
  return parameters.reduce((sum, { tensorMap }) => sum + (tensorMap ? 2 * tensorMapBytes : 8), 0);
}

export function versionOfInstructions(text: string, target: Target): string {
  const rows = target.name === "sm_89" ? [...introduced, FP8_ON_ADA].sort() : introduced;
  const needed = rows.findLast(
    ([version, form]) => Number(version) > Number(target.ptxVersion) && form.test(text),
  );
  return needed?.[0] ?? target.ptxVersion;
}

/** `text` is the PTX of the kernels. */
export function lowestVersion(kernels: readonly Kernel[], text: string, target: Target): string {
  const versions = [versionOfInstructions(text, target)];
  if (kernels.some((kernel) => parameterBytes(kernel) > SMALL_PARAMETER_BYTES)) versions.push("8.1");
  if (kernels.some(({ op }) => findOp(op, (nested) => AsmOp.is(nested) || AsmVolatileOp.is(nested))))
    versions.push(INLINE_ASSEMBLY_VERSION);
  return versions.reduce((a, b) => (Number(b) > Number(a) ? b : a));
}
