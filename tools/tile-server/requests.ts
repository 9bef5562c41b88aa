/** Everything that the client can ask. Parameters and results are JSON, in which byte arrays may stand. */

import { UsageError } from "../../pass-manager/errors.ts";
import { kernelSource, type Settings } from "../../runtime/kernel-choice.ts";
import { encodeTensorMap } from "../../simulator/machine/tensor-map.ts";
import { bestTargetFor } from "../../targets/index.ts";
import { emit, print, signature } from "./compile-requests.ts";
import { addVariable, kernelParameters, launchPtx } from "./launch-request.ts";
import { buildOp } from "./op-request.ts";
import { operatorChoice, operatorSource } from "./operator-requests.ts";
import type { RequestContext } from "./protocol.ts";
import { run } from "./run-request.ts";
import { importTileLang } from "./tilelang-request.ts";

interface Handler {
  /** The client ships with the server, so a handler declares its own parameters' type and trusts it. */
  answer(parameters: unknown, context: RequestContext): unknown;
}

function library({ name, parameters }: { name: string; parameters: Settings }): string {
  return kernelSource({ kernel: name, parameters, options: {} });
}

function target({ capability, sharedBytes }: { capability: number; sharedBytes: number }): string {
  const best = bestTargetFor(capability, sharedBytes);
  if (!best) throw new UsageError(`kernels need sm_80 or later, but this GPU is sm_${capability}`);
  return best;
}

export const requests: Readonly<Record<string, Handler>> = {
  emit: { answer: emit },
  launch: { answer: launchPtx },
  library: { answer: library },
  op: { answer: buildOp },
  operatorChoice: { answer: operatorChoice },
  operatorSource: { answer: operatorSource },
  parameters: { answer: kernelParameters },
  print: { answer: print },
  run: { answer: run },
  signature: { answer: signature },
  target: { answer: target },
  tensorMap: { answer: encodeTensorMap },
  variable: { answer: addVariable },
  tilelang: { answer: importTileLang },
};
