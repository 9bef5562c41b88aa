/** A C header that launches a program's functions through the CUDA driver API. */
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { InputError } from "../../pass-manager/errors.ts";
import { targets } from "../../targets/index.ts";
import { packageFile } from "../package-file.ts";
import { allSteps, type HostFunction, launchAttributes, launchesOf } from "../plan/format.ts";
import { type AssembledProgram, identifierScope, indent, latestFirst } from "../plan/source-text.ts";
import { argumentType, hostCode, quote } from "./host-code.ts";

const introduction = `/* GPU kernels compiled by tile-opt, for C99 or C++ with GCC or Clang. Link with -lcuda (CUDA 12 or later).
 *
 * Each NAME_launch function puts its kernels on a stream of the current context and returns without waiting.
 * f16, bf16 and fp8 scalars are passed as their bits.
 */`;

/** As in support.h. */
const MAX_RANK = 16;
const WORDS_PER_LINE = 5;

/** As 64-bit words, which are aligned as the driver needs, with at least one zero byte at the end. */
function embedded(name: string, data: Uint8Array): string[] {
  const words = new BigUint64Array(Math.floor(data.length / 8) + 1);
  new Uint8Array(words.buffer).set(data);
  const lines: string[] = [];
  for (let i = 0; i < words.length; i += WORDS_PER_LINE) {
    lines.push(
      Array.from(words.subarray(i, i + WORDS_PER_LINE), (word) => `0x${word.toString(16)}u,`).join(" "),
    );
  }
  return [`static const uint64_t ${name}[] = {`, ...indent(lines, "  "), "};"];
}

function programData(prefix: string, { plan, ptx, cubin }: AssembledProgram): string[] {
  const kernels = launchesOf(plan.functions).map((launch) => {
    const attributes = launchAttributes(launch).reduce((bits, id) => bits + 2 ** id, 0);
    return `{${quote(launch.kernel)}, ${launch.threads}, ${launch.sharedBytes}, {NULL, NULL}, 0, ${attributes}u},`;
  });
  return [
    ...embedded(`${prefix}_cubin`, cubin),
    ...embedded(`${prefix}_ptx`, Buffer.from(ptx)),
    `static tile_opt_kernel ${prefix}_kernels[] = {`,
    ...indent([...kernels, "{NULL, 0, 0, {NULL, NULL}, 0, 0},"], "  "),
    "};",
  ];
}

function programEntry(prefix: string, { plan }: AssembledProgram): string {
  const { name, computeCapability, portability } = targets[plan.target];
  const sharedBytes = Math.max(0, ...launchesOf(plan.functions).map((launch) => launch.sharedBytes));
  const parts = ["cubin", "ptx", "kernels"].map((part) => `${prefix}_${part}`).join(", ");
  return `{"${name}", ${computeCapability}, TILE_OPT_${portability.toUpperCase()}, ${sharedBytes}, ${parts}, {NULL, NULL}, 0},`;
}

function publicFunction(
  name: string,
  host: HostFunction,
  table: string,
  versions: readonly string[],
): string[] {
  const fresh = identifierScope(() => false);
  // The prefix keeps the user's names clear of keywords and macros.
  const names = host.arguments.map((argument) => `arg_${fresh(argument.name)}`);
  const parameters = host.arguments.map((argument, i) => `${argumentType(argument)} ${names[i]}`);
  const written = names.filter((_, i) => host.arguments[i].kind === "tensor" && host.arguments[i].written);
  return [
    `/* Writes ${written.join(", ") || "nothing"}. */`,
    `static inline tile_status ${name}_launch(${["CUstream stream", ...parameters].join(", ")}) {`,
    "  tile_opt_call call;",
    `  if (!tile_opt_begin(&call, stream, ${table}, ${versions.length})) return call.status;`,
    ...versions.map(
      (version, i) => `  if (call.program == &${table}[${i}]) ${version}(${["&call", ...names].join(", ")});`,
    ),
    "  return tile_opt_end(&call);",
    "}",
  ];
}

/** The programs are one module's, for different targets. */
export function emitC(assembled: readonly AssembledProgram[]): string {
  const { programs, functions } = latestFirst(assembled);
  const tooDeep = functions
    .flat()
    .flatMap((host) => [...host.arguments, ...allSteps(host.steps)])
    .find((item) => "shape" in item && item.shape.length > MAX_RANK);
  if (tooDeep) throw new InputError(`a C header takes tensors of at most ${MAX_RANK} axes`);
  // Several headers may meet in one file, so private names carry a digest of the contents.
  const contents = JSON.stringify(programs.map(({ plan, ptx }) => [plan, ptx]));
  const unique = `tile_opt_${createHash("sha256").update(contents).digest("hex").slice(0, 12)}`;
  const prefixes = programs.map(({ plan }) => `${unique}_${plan.target}`);
  const kernels = programs.map(({ plan }) => launchesOf(plan.functions).map(({ kernel }) => kernel));
  const table = `${unique}_programs`;
  const fresh = identifierScope(() => false);
  const sections = [
    [introduction, `#ifndef ${unique.toUpperCase()}`, `#define ${unique.toUpperCase()}`],
    [readFileSync(packageFile("backends/c/support.h"), "utf8").trimEnd()],
    ...programs.map((program, i) => programData(prefixes[i], program)),
    [
      `static tile_opt_program ${table}[] = {`,
      ...programs.map((p, i) => `  ${programEntry(prefixes[i], p)}`),
      "};",
    ],
    ...functions.flatMap((versions, index) => {
      const names = prefixes.map((prefix) => `${prefix}_host${index}`);
      return [
        ...versions.map((host, i) => hostCode(names[i], host, kernels[i])),
        publicFunction(fresh(versions[0].name), versions[0], table, names),
      ];
    }),
    ["#endif"],
  ];
  return `${sections.map((lines) => lines.join("\n")).join("\n\n")}\n`;
}
