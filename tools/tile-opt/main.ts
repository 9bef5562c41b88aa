/**
 * Starts tile-opt. Most of a short run is V8 loading and compiling the compiler, so the build also packs
 * it into one script with a code cache. A plugin must share modules with us, and gets the ordinary ones.
 */
import { runPackedScript } from "../command-line/packed-script.ts";

// A cache takes time to read, so runs that lower nothing have a smaller one.
const cacheName = process.argv.some((arg) => arg.includes("target")) ? "target" : "text";

if (process.argv.some((arg) => /^--?load-/.test(arg))) await import("./command.ts");
else runPackedScript(`${import.meta.dirname}/tile-opt.packed`, cacheName);
