/** Compares what a kernel wrote with what the interpreter makes of the same inputs. */
import { type Argument, isWritten } from "../backends/plan/format.ts";
import { type Comparison, compareTensors, type Tolerance } from "./compare.ts";
import type { HostValue } from "./inputs.ts";
import { HostTensor } from "./tensor.ts";

/** For each written tensor, by name. `noise` is the program's `kernelNoise`. */
export function compareOutputs(
  parameters: readonly Argument[],
  actual: readonly HostValue[],
  expected: readonly HostValue[],
  tolerance: Tolerance | undefined,
  noise: number,
): [name: string, Comparison][] {
  return parameters.flatMap((parameter, i): [string, Comparison][] => {
    const [got, want] = [actual[i], expected[i]];
    if (!isWritten(parameter) || !(got instanceof HostTensor && want instanceof HostTensor)) return [];
    return [[parameter.name, compareTensors(got, want, tolerance, noise)]];
  });
}
