/** From a module to artifacts, through the disk cache. */
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { assemble, findPtxas } from "../backends/cubin/ptxas.ts";
import { packageFile } from "../backends/package-file.ts";
import { buildPlan } from "../backends/plan/build.ts";
import type { Program } from "../backends/plan/format.ts";
import { emitPtx } from "../backends/ptx/index.ts";
import {
  type Diagnostic,
  type DiagnosticHandler,
  didYouMean,
  type Operation,
  UsageError,
  unknownLocation,
  withDiagnosticHandler,
} from "../ir/index.ts";
import type { Artifact, CompilerRegistry, Plugin } from "../pass-manager/index.ts";
import { createRegistry, loadModule, lowerModule } from "../pipelines/index.ts";
import { printOp } from "../syntax/index.ts";
import { isTargetName, type TargetName, targetNames, targets } from "../targets/index.ts";
import { ArtifactCache, type CacheOptions } from "./cache.ts";
import { checkOptions, textOrModule } from "./option-checks.ts";

/** IR text, a verified module, or a kernel of the TypeScript front end. */
export type Source = string | Operation | { readonly module: Operation };

export interface BuildOptions {
  /** What diagnostics call a source that is given as text. */
  readonly file?: string;
  /** In place of the standard pipeline. */
  readonly pipeline?: string;
  /** Keyed by `pass-name.option`. */
  readonly passOptions?: Readonly<Record<string, string | number | boolean>>;
  readonly plugins?: readonly Plugin[];
  /** In place of the built-in one. */
  readonly registry?: CompilerRegistry;
  readonly cache?: CacheOptions | false;
  /** Gets warnings and remarks, from the cache too. */
  readonly onDiagnostic?: DiagnosticHandler;
}

const SOURCE_FOLDERS = "backends dialects ir layout numerics pass-manager pipelines rewrites syntax targets";
let compilerDigest: string | undefined;

/** A digest of the compiler's own code: its bundles, or its sources when it runs from those. */
export function compilerVersion(): string {
  if (compilerDigest) return compilerDigest;
  const bundled = basename(dirname(fileURLToPath(import.meta.url))) !== "runtime";
  const hash = createHash("sha256");
  for (const folder of (bundled ? ["dist", "backends"] : SOURCE_FOLDERS.split(" ")).map(packageFile)) {
    const names = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((name) =>
      /(?<!\.d)\.(js|ts|py|h)$/.test(name),
    );
    for (const name of names.sort()) hash.update(readFileSync(join(folder, name)));
  }
  compilerDigest = hash.digest("hex");
  return compilerDigest;
}

/** Tells versions of ptxas apart without starting it. */
function ptxasVersion(): unknown {
  const path = findPtxas();
  if (!path || !existsSync(path)) return null;
  const { size, mtimeMs } = statSync(path);
  return [realpathSync(path), size, mtimeMs];
}

export function checkTarget(name: string): TargetName {
  if (isTargetName(name)) return name;
  throw new UsageError(
    `unknown target '${name}'${didYouMean(name, targetNames) || `; use ${targetNames.join(", ")}`}`,
  );
}

function warning(message: string): Diagnostic {
  return { severity: "warning", location: unknownLocation, message, notes: [] };
}

/** One entry of the cache. Its first artifact holds the diagnostics of the build. */
class Slot {
  readonly #diagnostics: Diagnostic[] = [];
  readonly #cache: ArtifactCache | undefined;
  readonly #key: string;

  constructor(
    private readonly options: BuildOptions,
    inputs: (() => unknown) | undefined,
  ) {
    this.#cache = options.cache === false || !inputs ? undefined : new ArtifactCache(options.cache);
    this.#key = this.#cache?.keyOf(inputs?.()) ?? "";
  }

  report = (diagnostic: Diagnostic): void => {
    this.#diagnostics.push(diagnostic);
    this.options.onDiagnostic?.(diagnostic);
  };

  read(): readonly Artifact[] | undefined {
    const [log, ...artifacts] = this.#cache?.read(this.#key) ?? [];
    if (!log) return undefined;
    for (const diagnostic of JSON.parse(String(log.contents))) this.report(diagnostic);
    return artifacts;
  }

  write(artifacts: readonly Artifact[]): readonly Artifact[] {
    this.#cache?.write(this.#key, [
      { name: "diagnostics", contents: JSON.stringify(this.#diagnostics) },
      ...artifacts,
    ]);
    return artifacts;
  }
}

export class Compiler {
  readonly registry: CompilerRegistry;

  constructor(private readonly options: BuildOptions) {
    this.registry = options.registry ?? createRegistry();
    for (const plugin of options.plugins ?? []) this.registry.use(plugin);
  }

  load(source: Source): Operation {
    const given = textOrModule(source);
    if (typeof given !== "string") return given;
    return loadModule(given, { file: this.options.file ?? "<source>", registry: this.registry });
  }

  #lower(module: Operation, target: TargetName, report: DiagnosticHandler, standard?: string): Operation {
    const { pipeline = standard, passOptions = {} } = this.options;
    const overrides = Object.entries(passOptions).map(([name, value]) => `${name}=${value}`);
    return withDiagnosticHandler(report, () =>
      lowerModule(module, { target, pipeline, overrides, registry: this.registry }),
    );
  }

  /** What a plugin does cannot be told from its name, so its passes always run; only ptxas is spared. */
  #slot(module: Operation, ...inputs: unknown[]): Slot {
    const { pipeline, passOptions, plugins, registry } = this.options;
    const all = (): unknown => [
      compilerVersion(),
      printOp(module, { locations: true }),
      pipeline,
      passOptions,
      inputs,
    ];
    return new Slot(this.options, plugins?.length || registry ? undefined : all);
  }

  program(module: Operation, target: TargetName): Program {
    const slot = this.#slot(module, "program", target);
    const build = (): Artifact[] => {
      const lowered = this.#lower(module, target, slot.report);
      const plan = JSON.stringify(buildPlan(lowered, target));
      return [
        { name: "plan.json", contents: plan },
        { name: "kernels.ptx", contents: emitPtx(lowered, targets[target]) },
      ];
    };
    const [plan, ptx] = slot.read() ?? slot.write(build());
    return { plan: JSON.parse(String(plan.contents)), ptx: String(ptx.contents) };
  }

  cubin({ plan, ptx }: Program): Uint8Array {
    const slot = new Slot(this.options, () => [compilerVersion(), ptxasVersion(), plan.target, ptx]);
    const build = (): Artifact[] => {
      const { cubin, warnings } = assemble(ptx, plan.target);
      for (const message of warnings) slot.report(warning(message));
      return [{ name: "kernels.cubin", contents: cubin }];
    };
    return Buffer.from((slot.read() ?? slot.write(build()))[0].contents);
  }

  async emit(module: Operation, chips: readonly TargetName[], name: string): Promise<readonly Artifact[]> {
    const backend = this.registry.backends.get(name);
    if (!backend)
      throw new UsageError(
        `there is no back end '${name}'${didYouMean(name, this.registry.backends.keys())}`,
      );
    if (chips.length !== 1 && !backend.manyTargets)
      throw new UsageError(`the back end '${name}' takes one target`);
    const slot = this.#slot(module, "emit", name, chips, ptxasVersion());
    const cached = slot.read();
    if (cached) return cached;
    const modules = chips.map((target) => ({
      target,
      module: this.#lower(module, target, slot.report, backend.pipeline),
    }));
    return slot.write(
      await backend.emit(modules, {
        outputName: undefined,
        warn: (message) => slot.report(warning(message)),
      }),
    );
  }
}

/** What `tile-opt --target=... --emit=...` writes, through the cache. */
export async function build(
  source: Source,
  options: BuildOptions & { readonly target: string | readonly string[]; readonly emit: string },
): Promise<readonly Artifact[]> {
  checkOptions(options, ["target", "emit"]);
  const compiler = new Compiler(options);
  return compiler.emit(compiler.load(source), [options.target].flat().map(checkTarget), options.emit);
}
