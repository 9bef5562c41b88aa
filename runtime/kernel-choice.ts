/** A kernel with the values of its parameters and of the passes' options: what benchmarks and the tuner vary. */
import { readFileSync } from "node:fs";
import { UsageError } from "../ir/index.ts";

export type Setting = string | number | boolean;
export type Settings = Readonly<Record<string, Setting>>;

export interface KernelChoice {
  /** The name of a library kernel, or the path of an .mlir file in which `${name}` stands for a parameter. */
  readonly kernel: string;
  readonly parameters: Settings;
  /** Keyed by `pass-name.option`. */
  readonly options: Settings;
}

export function optionOverrides(options: Settings): string[] {
  return Object.entries(options).map(([name, value]) => `${name}=${value}`);
}

export function isSourceFile(kernel: string): boolean {
  return kernel.endsWith(".mlir");
}

export function kernelSource({ kernel, parameters }: KernelChoice): string {
  return readFileSync(kernel, "utf8").replace(/\$\{(\w+)\}/g, (_, name: string) => {
    if (!Object.hasOwn(parameters, name)) throw new UsageError(`${kernel} needs the parameter '${name}'`);
    return String(parameters[name]);
  });
}
