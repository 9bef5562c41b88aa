import type { Operation } from "../ir/index.ts";

export interface TargetModule {
  readonly module: Operation;
  /** The name of the target, if one was given. */
  readonly target: string | undefined;
}

export interface Artifact {
  /** A file name. The first artifact goes where the user asked, and the others beside it. */
  readonly name: string;
  readonly contents: string | Uint8Array;
}

export interface EmitContext {
  /** The file name of the first artifact, if the user chose one. */
  readonly outputName: string | undefined;
  warn(message: string): void;
}

/** What `--emit=NAME` runs. */
export interface Backend {
  readonly name: string;
  readonly summary: string;
  /** The pipeline that `--target` alone runs first. Default: the standard one. */
  readonly pipeline?: string;
  /** Accepts a list of targets, and gets a module for each. */
  readonly manyTargets?: boolean;
  emit(
    modules: readonly TargetModule[],
    context: EmitContext,
  ): readonly Artifact[] | Promise<readonly Artifact[]>;
}

function isArtifact(artifact: Partial<Artifact> | undefined): boolean {
  const { name, contents } = artifact ?? {};
  return typeof name === "string" && (typeof contents === "string" || contents instanceof Uint8Array);
}

export function defineBackend(backend: Backend): Backend {
  return {
    ...backend,
    // A back end may be plain JavaScript, so nothing has checked what it returns.
    async emit(modules, context) {
      const artifacts = await backend.emit(modules, context);
      if (Array.isArray(artifacts) && artifacts.every(isArtifact)) return artifacts;
      throw new TypeError(`back end '${backend.name}' must return a list of { name, contents }`);
    },
  };
}
