/** What `tile_opt.ops` asks: how an operator chooses, and the IR of the variant that it chose. */
import { defaultMultiprocessors } from "../../interpreter/index.ts";
import type { Choice } from "../../kernels/operators/operator.ts";
import { checkTarget } from "../../runtime/build.ts";
import { defaultSimulatedTarget } from "../../runtime/compile.ts";
import type { Settings } from "../../runtime/kernel-choice.ts";
import { operatorNamed, tunedChoice } from "../../runtime/tuning/tuned-operators.ts";
import { loadWinners, mergeWinners, parseWinners } from "../../runtime/tuning/winners.ts";

interface OperatorParameters {
  readonly name: string;
  readonly parameters: Settings;
  /** Null for the simulator's. */
  readonly target: string | null;
}

function withTarget({ parameters, target }: OperatorParameters): Settings {
  return { ...parameters, target: checkTarget(target ?? defaultSimulatedTarget) };
}

/** The file of tuning results comes as text, so that the answer follows from the request alone. */
export function operatorChoice(
  request: OperatorParameters & { readonly tuning: { readonly file: string; readonly text: string } | null },
): Choice & { readonly simulatedMultiprocessors: number } {
  const { name, tuning } = request;
  const winners = mergeWinners([
    ...loadWinners(""),
    ...(tuning ? parseWinners(tuning.text, tuning.file) : []),
  ]);
  return {
    ...tunedChoice(name, withTarget(request), winners),
    simulatedMultiprocessors: defaultMultiprocessors,
  };
}

export function operatorSource(request: OperatorParameters & Pick<Choice, "variants">): string {
  return operatorNamed(request.name)
    .build(withTarget(request), request.variants)
    .toString({ locations: true });
}
