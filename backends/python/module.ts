/** A self-contained Python module that launches a program's functions on PyTorch tensors. */
import { readFileSync } from "node:fs";
import { deflateSync } from "node:zlib";
import { elementBytes } from "../../numerics/index.ts";
import { targets } from "../../targets/index.ts";
import { packageFile } from "../package-file.ts";
import {
  type HostFunction,
  type LaunchStep,
  launchAttributes,
  launchesOf,
  tensorMapBytes,
} from "../plan/format.ts";
import {
  type AssembledProgram,
  identifierScope,
  indent,
  latestFirst,
  type Planned,
} from "../plan/source-text.ts";
import { hostCode, pythonType, quote, structCode, tuple } from "./host-code.ts";

const keywords = new Set(
  `False None True and as assert async await break class continue def del elif else except finally for from
   global if import in is lambda nonlocal not or pass raise return try while with yield`.split(/\s+/),
);

/** The global names that the module's own code reads, which a function of the same name would hide. */
const globalsInUse = new Set(
  `abs all annotations base64 bool bytes ctypes dict enumerate float functools getattr hasattr int isinstance
   len list math max min numbers object operator range register_ops str struct threading torch tuple type zip
   zlib AttributeError Callable Exception NamedTuple NoReturn OSError Optional RuntimeError TypeError
   ValueError`.split(/\s+/),
);

const header = `"""GPU kernels compiled by tile-opt. This file needs only PyTorch and the CUDA driver.

Each function takes its tensors and scalars in order, and launches on the current stream of the
tensors' device without waiting.
"""
`;

function packed(data: Uint8Array | string): string[] {
  const lines =
    deflateSync(data)
      .toString("base64")
      .match(/.{1,100}/g) ?? [];
  return ["(", ...indent(lines.map((line) => `"${line}"`)), "),"];
}

function kernelEntry(launch: LaunchStep): string {
  const { kernel, threads, sharedBytes, parameters } = launch;
  const slots = parameters.map(({ type }) =>
    type === "tensorMap"
      ? `${tensorMapBytes}s`
      : `${structCode(type)}${tensorMapBytes - elementBytes(type)}x`,
  );
  return `_Kernel(${quote(kernel)}, ${threads}, ${sharedBytes}, "<${slots.join("")}", ${tuple(launchAttributes(launch))}),`;
}

function programEntry({ plan }: Planned, code: readonly string[]): string[] {
  const { name, computeCapability, portability } = targets[plan.target];
  const fields = [
    `"${name}", ${computeCapability}, "${portability}",`,
    ...["(", ...indent(launchesOf(plan.functions).map(kernelEntry)), "),"],
    ...code,
  ];
  return ["_Program(", ...indent(fields), "),"];
}

interface PublicFunction {
  readonly definition: readonly string[];
  /** Its row of the table that `register_ops` reads. */
  readonly op: string;
}

function publicFunction(name: string, host: HostFunction, versions: string): PublicFunction {
  const fresh = identifierScope((candidate) => keywords.has(candidate));
  const args = host.arguments.map((argument) => ({ ...argument, identifier: fresh(argument.name) }));
  const written = args.filter((argument) => argument.kind === "tensor" && argument.written);
  const writtenNames = written.map(({ identifier }) => identifier);
  const first = args.find(({ kind }) => kind === "tensor");
  const call = [
    versions,
    quote(first?.name ?? ""),
    first?.identifier ?? "None",
    ...args.map((a) => a.identifier),
  ];
  const schema = args.map((entry, i) => {
    const type = entry.kind === "scalar" ? pythonType(entry).replace("int", "SymInt") : "Tensor";
    return `${type}${written.includes(entry) ? `(a${i}!)` : ""} ${entry.identifier}`;
  });
  return {
    definition: [
      `def ${name}(${args.map((entry) => `${entry.identifier}: ${pythonType(entry)}`).join(", ")}) -> None:`,
      `    """Writes ${writtenNames.join(", ") || "nothing"}."""`,
      `    _call(${call.join(", ")})`,
    ],
    op: tuple([quote(name), name, `"(${schema.join(", ")}) -> ()"`, tuple(writtenNames.map(quote))]),
  };
}

/** Whether a name at the top of a module would clash with Python or with the launcher's own code. */
export function isReservedName(name: string): boolean {
  return keywords.has(name) || globalsInUse.has(name);
}

/**
 * The launcher for one module's programs, which are for different targets. `code` writes a program's
 * `code` field, and `isReserved` tells the names that its public functions must avoid.
 */
export function launcherText<P extends Planned>(
  planned: readonly P[],
  code: (program: P) => readonly string[],
  isReserved: (name: string) => boolean,
): string {
  const { programs, functions } = latestFirst(planned);
  const constants: string[] = [];
  const constant = (expression: string): string => {
    const name = `_C${constants.length}`;
    constants.push(`${name} = ${expression}`);
    return name;
  };
  const kernelNames = programs.map(({ plan }) => launchesOf(plan.functions).map(({ kernel }) => kernel));
  const fresh = identifierScope(isReserved);
  const sections: (readonly string[])[] = [];
  const ops: string[] = [];
  const renamed: string[] = [];
  const exported: string[] = [];
  for (const versions of functions) {
    const name = fresh(versions[0].name);
    const privateNames = programs.map(({ plan }) => `_on_${plan.target}_${name}`);
    for (const [i, host] of versions.entries()) {
      const kernelIndex = (kernel: string): number => kernelNames[i].indexOf(kernel);
      sections.push(hostCode({ constant, kernelIndex }, privateNames[i], host));
    }
    const { definition, op } = publicFunction(name, versions[0], tuple(privateNames));
    sections.push(definition);
    ops.push(`${op},`);
    exported.push(name);
    if (name !== versions[0].name) renamed.push(`${quote(versions[0].name)}: ${name}`);
  }
  sections.push([
    `__all__ = [${[...exported, "register_ops"].map(quote).join(", ")}]`,
    ...constants,
    `_RENAMED = {${renamed.join(", ")}}`,
    ...["_OPS = (", ...indent(ops), ")"],
    ...["_PROGRAMS = (", ...indent(programs.flatMap((program) => programEntry(program, code(program)))), ")"],
  ]);
  const support = readFileSync(packageFile("backends/python/support.py"), "utf8").trimEnd();
  return `${[support, ...sections.map((lines) => lines.join("\n"))].join("\n\n\n")}\n`;
}

export function emitPython(assembled: readonly AssembledProgram[]): string {
  const embedded = ({ ptx, cubin }: AssembledProgram): string[] => [
    "_embedded(",
    ...indent([...packed(ptx), ...packed(cubin)]),
    "),",
  ];
  return `${header}\n${launcherText(assembled, embedded, isReservedName)}`;
}
