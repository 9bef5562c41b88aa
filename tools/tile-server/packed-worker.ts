/** worker.ts, from one script with a code cache. It starts and compiles sooner, but cannot share modules with a plugin. */
import { runPackedScript } from "../command-line/packed-script.ts";

runPackedScript(`${import.meta.dirname}/server-worker.packed`, "requests");
