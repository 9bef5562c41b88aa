/** A kernel with the values of its parameters and of the passes' options: what benchmarks and the tuner vary. */
import { readFileSync } from "node:fs";
import { didYouMean, UsageError } from "../ir/index.ts";
import { type LibraryKernel, library, operators, type Setting } from "../kernels/index.ts";
import { messageOf } from "../pass-manager/errors.ts";

export type { Setting };
export type Settings = Readonly<Record<string, Setting>>;

export interface KernelChoice {
  /** The name of a library kernel, or the path of an .mlir file in which `${name}` stands for a parameter. */
  readonly kernel: string;
  readonly parameters: Settings;
  /** Keyed by `pass-name.option`. */
  readonly options: Settings;
}

export function settingsText(settings: Settings): string[] {
  return Object.entries(settings).map(([name, value]) => `${name}=${value}`);
}

export function isSourceFile(kernel: string): boolean {
  return kernel.endsWith(".mlir");
}

export function libraryKernel(name: string): LibraryKernel {
  const all = { ...library, ...operators };
  if (Object.hasOwn(all, name)) return all[name];
  const names = Object.keys(all);
  throw new UsageError(
    `'${name}' is neither an .mlir file nor a library kernel${didYouMean(name, names) || ` (${names.join(", ")})`}`,
  );
}

export function readUserFile(path: string): string {
  try {
    return new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    throw new UsageError(`cannot read '${path}': ${messageOf(error)}`);
  }
}

/** The IR, as text. */
export function kernelSource({ kernel, parameters }: KernelChoice): string {
  if (!isSourceFile(kernel)) return libraryKernel(kernel)(parameters).toString({ locations: true });
  return readUserFile(kernel).replace(/\$\{(\w+)\}/g, (_, name: string) => {
    if (!Object.hasOwn(parameters, name)) throw new UsageError(`${kernel} needs the parameter '${name}'`);
    return String(parameters[name]);
  });
}
