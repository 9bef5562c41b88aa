/** The whole Python module: helpers, kernels, and the launcher that `--emit=python` has too. */

import { readFileSync } from "node:fs";
import { requireLowered } from "../../analysis/llvm-legality.ts";
import { llvmDialect } from "../../dialects/llvm/index.ts";
import { type Kernel, kernelsOf } from "../../dialects/ptx/index.ts";
import type { Operation } from "../../ir/index.ts";
import type { Target } from "../../targets/index.ts";
import { packageFile } from "../package-file.ts";
import { buildPlan } from "../plan/build.ts";
import { identifierScope } from "../plan/source-text.ts";
import { quote } from "../python/host-code.ts";
import { isReservedName, launcherText } from "../python/module.ts";
import { KernelWriter } from "./kernel-writer.ts";
import { type Helpers, helperName } from "./scalar-expressions.ts";
import { dslType } from "./scope.ts";

const FUTURE_IMPORT = "from __future__ import annotations\n";

const header = `"""GPU kernels in NVIDIA's CuTe DSL, written by tile-opt for nvidia-cutlass-dsl 4.9.0.

Each function at the end takes PyTorch tensors and scalars in order, and launches on the current stream.
Kernels are compiled on first use and kept on disk. Run as a script, the file writes their PTX and cubins
into the folder that you name, which takes neither PyTorch nor a GPU.
"""`;

const script = `if __name__ == "__main__":
    main()
    sys.exit()`;

/** Our helpers for comparisons and floats, and the names that the DSL's preprocessor adds to a function. */
const reservedPattern = /^[if]cmp_.*[^_]$|_(b?f)?\d+$|^(pred|locals|next|self|typing|yield_self)$/;

/** The names that a Python file imports or defines at its top level. */
function topLevelNames(source: string): string[] {
  const statements =
    source.match(/^(?:(?:def|class) \w+|(?:from \S+ )?import .*|[\w, ]+(?=(?::.*)? = ))/gm) ?? [];
  return statements.flatMap((statement) => statement.match(/\w+/g) ?? []);
}

function tableEntry(
  { name, parameters, threads, minBlocks }: Kernel,
  identifier: string,
  target: Target,
): string {
  const types = parameters.map(({ value, tensorMap }) => (tensorMap ? "TensorMap" : dslType(value.type)));
  const bounds = `threads=${threads}, min_blocks=${minBlocks ?? 1}`;
  return `KERNELS[${quote(name)}] = Kernel(${identifier}, "${target.name}", [${types.join(", ")}], ${bounds})`;
}

export function emitCuteDsl(module: Operation, target: Target): string {
  const prelude = readFileSync(packageFile("backends/cutedsl/prelude.py"), "utf8").trimEnd();
  const taken = new Set([
    ...topLevelNames(prelude),
    ...llvmDialect.operations.map(({ name }) => helperName(name)),
  ]);
  const isReserved = (name: string): boolean =>
    isReservedName(name) || taken.has(name) || reservedPattern.test(name);
  const helpers: Helpers = new Map();
  const kernels = kernelsOf(module).map((kernel) => {
    requireLowered(kernel.op, target, ["func", "scf", "llvm", "ptx"]);
    const identifier = identifierScope(isReserved)(kernel.name);
    taken.add(identifier);
    const lines = new KernelWriter(kernel, target, identifierScope(isReserved), helpers).write(identifier);
    return `${lines.join("\n")}\n\n\n${tableEntry(kernel, identifier, target)}`;
  });
  const definitions = [...helpers].map(([name, definition]) => `${name} = ${definition}`).sort();
  const launcher = launcherText(
    [{ plan: buildPlan(module, target.name) }],
    () => ["compile_kernel,"],
    isReserved,
  );
  const sections = [`${header}\n\n${FUTURE_IMPORT}\n${prelude}`, definitions.join("\n"), ...kernels, script];
  return `${sections.join("\n\n\n")}\n${launcher.replace(FUTURE_IMPORT, "")}`;
}
