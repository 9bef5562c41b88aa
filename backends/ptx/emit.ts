import { requireLowered } from "../../analysis/llvm-legality.ts";
import { DYNAMIC_SHARED_SYMBOL, formatSymbol, kernelsOf, PrintfOp } from "../../dialects/ptx/index.ts";
import { collect, type Operation } from "../../ir/index.ts";
import type { Target } from "../../targets/index.ts";
import { KernelWriter } from "./kernel-writer.ts";
import { lowestVersion } from "./version.ts";

/** PTX is ASCII, so every other byte is written in octal. */
function quoted(text: string): string {
  const octal = (character: string): string =>
    [...Buffer.from(character)].map((byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("");
  return `"${text.replace(/[^ -~]|["\\]/gu, octal)}"`;
}

/** What the kernels' instructions refer to by name. */
export function moduleDeclarations(module: Operation): string[] {
  const formats = [...new Set(collect(module, PrintfOp).map(({ text }) => text))].map((text) => {
    const bytes = [...Buffer.from(text), 0];
    return `.global .align 1 .b8 ${formatSymbol(text)}[${bytes.length}] = {${bytes.join(", ")}};`;
  });
  const printf = ".extern .func (.param .b32 status) vprintf(.param .b64 format, .param .b64 buffer);";
  return [
    `.extern .shared .align 1024 .b8 ${DYNAMIC_SHARED_SYMBOL}[];`,
    ...(formats.length > 0 ? [printf] : []),
    ...formats,
  ];
}

/** The PTX of every kernel in a module that has been lowered to the llvm and ptx dialects. */
export function emitPtx(module: Operation, target: Target): string {
  const files = new Map<string, number>();
  const fileNumber = (file: string): number => files.get(file) ?? files.set(file, files.size + 1).size;
  const kernels = kernelsOf(module);
  const texts = kernels.map((kernel) => {
    requireLowered(kernel.op, target, ["llvm", "ptx"]);
    return new KernelWriter(kernel, target, fileNumber).write();
  });
  return [
    `.version ${lowestVersion(kernels, texts.join(""), target)}`,
    `.target ${target.name}`,
    ".address_size 64",
    ...[...files].map(([file, number]) => `.file ${number} ${quoted(file)}`),
    ...moduleDeclarations(module),
    "",
    ...texts,
  ].join("\n");
}
