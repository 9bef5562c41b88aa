/** The requests that turn IR into something else. */
import { signatureOf } from "../../backends/plan/signature.ts";
import type { Artifact } from "../../pass-manager/index.ts";
import { checkTarget } from "../../runtime/build.ts";
import { simulatedTarget } from "../../runtime/compile.ts";
import { printOp } from "../../syntax/index.ts";
import type { RequestContext } from "./protocol.ts";
import { loadSource, type SourceParameters } from "./sources.ts";

export async function signature(
  source: SourceParameters,
  context: RequestContext,
): Promise<ReturnType<typeof signatureOf>> {
  return signatureOf((await loadSource(source, context)).func);
}

export async function print(source: SourceParameters, context: RequestContext): Promise<string> {
  return printOp((await loadSource(source, context)).module);
}

interface EmitParameters extends SourceParameters {
  readonly backend: string;
  /** None stands for the target that the simulator would take. */
  readonly targets: readonly string[];
}

export async function emit(
  parameters: EmitParameters,
  context: RequestContext,
): Promise<readonly Artifact[]> {
  const { compiler, module } = await loadSource(parameters, context);
  const chips =
    parameters.targets.length > 0 ? parameters.targets.map(checkTarget) : [simulatedTarget(module)];
  return compiler.emit(module, chips, parameters.backend);
}
