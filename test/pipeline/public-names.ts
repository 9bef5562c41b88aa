import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { resolve } from "node:path";

/** Every export, flag and pass of the build in `root`, one to a line. */
export async function publicNames(root: string): Promise<string[]> {
  const names: string[] = [];
  const entries = readdirSync(resolve(root, "dist/exports")).filter((file) => file.endsWith(".js"));
  const load = (file: string) => import(resolve(root, "dist/exports", file));
  for (const entry of entries)
    names.push(...Object.keys(await load(entry)).map((name) => `${entry} ${name}`));
  for (const [dialect, members] of Object.entries(await load("dialects/index.js")))
    names.push(...Object.keys(members).map((name) => `dialects ${dialect}.${name}`));
  const { passes, retiredNames = [], operations } = (await load("index.js")).createRegistry();
  for (const [name] of [...passes, ...retiredNames]) names.push(`pass ${name}`);
  for (const [name] of operations) names.push(`op ${name}`);
  for (const command of readdirSync(resolve(root, "dist")).filter((file) => /^tile-[a-z]+\.js$/.test(file))) {
    const help = execFileSync("node", [resolve(root, "dist", command), "--help"], { encoding: "utf8" });
    const options = help.slice(help.indexOf("Options:")).split(/\n(?=\S.*asses)/)[0];
    names.push(
      ...[...options.matchAll(/^ {2}(?:-\w, )?(--[\w-]+)/gm)].map(([, flag]) => `${command} ${flag}`),
    );
  }
  return names.sort();
}
