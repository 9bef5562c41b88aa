/** Compiles a file to PTX several times in one process, from its text each time, and prints the times. */
import { readFileSync } from "node:fs";
import { createRegistry, loadModule, lowerModule } from "tile-opt";

const [file, count] = process.argv.slice(2);
const target = "sm_90a";
const ptx = createRegistry().backends.get("ptx");
const runs: { wall: number; cpu: number }[] = [];
while (runs.length < Number(count)) {
  const [start, usage] = [performance.now(), process.cpuUsage()];
  const module = lowerModule(loadModule(readFileSync(file, "utf8"), { file }), { target });
  await ptx?.emit([{ module, target }], { outputName: undefined, warn: console.warn });
  const { user, system } = process.cpuUsage(usage);
  runs.push({ wall: (performance.now() - start) / 1e3, cpu: (user + system) / 1e6 });
}
console.log(JSON.stringify({ runs }));
