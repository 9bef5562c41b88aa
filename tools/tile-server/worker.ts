/** A thread of tile-server, which answers one request at a time. */
import { parentPort } from "node:worker_threads";
import { DiagnosticError, UsageError } from "../../ir/index.ts";
import { CommandError, messageOf } from "../../pass-manager/errors.ts";
import { ArtifactCache } from "../../runtime/cache.ts";
import { LaunchError } from "../../runtime/errors.ts";
import { encodeFrame } from "../../runtime/frames.ts";
import { SimulationError } from "../../runtime/simulated.ts";
import { SimulatorError } from "../../simulator/diagnostics.ts";
import {
  compilerReport,
  type Failure,
  type Reply,
  type Report,
  type Request,
  simulatorReport,
} from "./protocol.ts";
import { requests } from "./requests.ts";

function failureOf(error: unknown): Failure {
  const failure = (kind: Failure["kind"], diagnostics: readonly Report[] = []): Failure => ({
    kind,
    message: messageOf(error),
    diagnostics,
  });
  if (error instanceof DiagnosticError) return failure("compile", error.diagnostics.map(compilerReport));
  if (error instanceof SimulationError) return failure("simulation", error.diagnostics.map(simulatorReport));
  if (error instanceof SimulatorError) return failure("simulation", [simulatorReport(error.diagnostic)]);
  if (error instanceof LaunchError) return failure("launch");
  if (error instanceof UsageError) return failure("usage");
  if (error instanceof CommandError) return failure("compile");
  const stack = process.env.TILE_BACKTRACE && error instanceof Error ? error.stack : undefined;
  return { ...failure("internal"), ...(stack && { message: stack }) };
}

function send(reply: Reply): void {
  parentPort?.postMessage(reply);
}

async function answer({ id, name, parameters, environment, cacheKey }: Request): Promise<unknown> {
  for (const [variable, value] of Object.entries(environment)) {
    if (value === null) delete process.env[variable];
    else process.env[variable] = value;
  }
  if (!Object.hasOwn(requests, name)) throw new UsageError(`there is no request '${name}'`);
  const diagnostics: Report[] = [];
  const result = await requests[name].answer(parameters, {
    report(diagnostic) {
      diagnostics.push(diagnostic);
      send({ id, diagnostic });
    },
  });
  if (cacheKey)
    new ArtifactCache().write(cacheKey, [{ name: "answer", contents: encodeFrame({ result, diagnostics }) }]);
  return result ?? null;
}

parentPort?.on("message", (request: Request | "exit") => {
  // Unlike a thread that is terminated, one that exits writes its code cache for the build.
  if (request === "exit") process.exit();
  const { id } = request;
  answer(request)
    .then((result) => send({ id, result }))
    .catch((error) => send({ id, failure: failureOf(error) }));
});
