/**
 * The resident compiler of the Python package. It reads requests from the socket whose descriptor it is given, and
 * answers each on a thread of its own. This thread stays free, so it sees at once when the client has gone.
 */
import { Socket } from "node:net";
import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import { decodeFrame, encodeFrame, FRAME_PREFIX_BYTES, frameBytes } from "../../runtime/frames.ts";
import type { Reply, Request } from "./protocol.ts";
import type { SourceParameters } from "./sources.ts";

const socket = new Socket({ fd: Number(process.argv[2]), readable: true, writable: true });
const waiting: Request[] = [];
/** By their script. */
const idle = { "server-packed-worker.js": [] as Worker[], "server-worker.js": [] as Worker[] };
const running = new Map<Worker, Request>();

function send(reply: Reply): void {
  socket.write(encodeFrame(reply));
}

type Script = keyof typeof idle;

/** A plugin must share modules with the compiler, and so gets the ordinary ones. */
function scriptFor({ parameters }: Request): Script {
  const given = parameters as Partial<SourceParameters> & { readonly source?: SourceParameters };
  return (given.source ?? given).plugins?.length ? "server-worker.js" : "server-packed-worker.js";
}

function startWorker(script: Script): Worker {
  const worker = new Worker(new URL(script, import.meta.url));
  worker.on("message", (reply: Reply) => {
    send(reply);
    if ("diagnostic" in reply) return;
    running.delete(worker);
    idle[script].push(worker);
    dispatch();
  });
  let reason = "its thread exited";
  worker.on("error", (error) => {
    reason = String(error);
  });
  worker.on("exit", () => {
    const request = running.get(worker);
    if (request) send({ id: request.id, failure: { kind: "internal", message: reason, diagnostics: [] } });
    if (!running.delete(worker)) idle[script].splice(idle[script].indexOf(worker), 1);
    dispatch();
  });
  return worker;
}

function dispatch(): void {
  for (const request of waiting.splice(0, availableParallelism() - running.size)) {
    const script = scriptFor(request);
    // The thread that ran last has the warmest code.
    const worker = idle[script].pop() ?? startWorker(script);
    running.set(worker, request);
    worker.postMessage(request);
  }
}

let chunks: Buffer[] = [];
let received = 0;
socket.on("data", (chunk: Buffer) => {
  chunks.push(chunk);
  received += chunk.length;
  while (received >= FRAME_PREFIX_BYTES) {
    const size = frameBytes(Buffer.concat(chunks.slice(0, FRAME_PREFIX_BYTES), FRAME_PREFIX_BYTES));
    if (received < size) break;
    const all = Buffer.concat(chunks);
    waiting.push(decodeFrame(all.subarray(0, size)));
    chunks = received > size ? [all.subarray(size)] : [];
    received -= size;
  }
  dispatch();
});

/** The client makes this process the leader of a group, so this ends a ptxas that a thread waits for too. */
function endWithClient(): void {
  if (running.size > 0) process.kill(-process.pid, "SIGKILL");
  process.exit();
}
socket.on("end", endWithClient).on("error", endWithClient);
idle["server-packed-worker.js"].push(startWorker("server-packed-worker.js"));
