/** From the IR that a request holds to a module with one entry. */
import type { Operation } from "../../ir/index.ts";
import type { CompilerRegistry } from "../../pass-manager/index.ts";
import { type BuildOptions, Compiler } from "../../runtime/build.ts";
import { findEntry, onlyEntry } from "../../runtime/entry.ts";
import { withAlignments } from "../../runtime/specialize.ts";
import { registryWithPlugins } from "../command-line/plugins.ts";
import { compilerReport, type RequestContext } from "./protocol.ts";

export interface SourceParameters {
  readonly text: string;
  readonly file: string;
  readonly entry: string | null;
  /** Absolute paths, or names of packages. */
  readonly plugins: readonly string[];
  /** By position, for the tensors that make no promise of their own; 0 leaves one as it is. */
  readonly alignments: readonly number[];
  readonly pipeline: string | null;
  readonly passOptions: NonNullable<BuildOptions["passOptions"]>;
}

const registries = new Map<string, CompilerRegistry>();

export async function registryOf(plugins: readonly string[]): Promise<CompilerRegistry> {
  const key = JSON.stringify(plugins);
  const registry = registries.get(key) ?? (await registryWithPlugins({ loadDialectPlugin: [...plugins] }));
  registries.set(key, registry);
  return registry;
}

export interface LoadedSource {
  readonly compiler: Compiler;
  readonly module: Operation;
  readonly func: Operation;
}

export async function loadSource(
  source: SourceParameters,
  { report }: RequestContext,
): Promise<LoadedSource> {
  const compiler = new Compiler({
    file: source.file,
    pipeline: source.pipeline ?? undefined,
    passOptions: Object.keys(source.passOptions).length > 0 ? source.passOptions : undefined,
    // A registry turns the disk cache off.
    registry: source.plugins.length > 0 ? await registryOf(source.plugins) : undefined,
    onDiagnostic: (diagnostic) => report(compilerReport(diagnostic)),
  });
  const whole = compiler.load(source.text);
  const entry = findEntry(whole, source.entry ?? undefined);
  const func = source.alignments.length > 0 ? withAlignments(entry, source.alignments) : entry;
  return { compiler, func, module: onlyEntry(whole, entry, func) };
}
