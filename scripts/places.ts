/** Writes the tables that frontend/bundled-places.ts reads. */
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { SourceMap } from "node:module";
import { placesFileOf, type Stretch } from "../frontend/bundled-places.ts";

const isKernel = (source: string): boolean => /^(\.\.\/)+kernels\//.test(source);

/** One for each line of a kernel, and one for each run of other code. */
function stretchesIn(code: string, map: SourceMap): Stretch[] {
  const stretches: Stretch[] = [];
  for (const [line, text] of code.split("\n").entries()) {
    for (const { index: column } of text.matchAll(/\w+/g)) {
      const entry = map.findEntry(line, column);
      const last = stretches.at(-1)?.[2];
      if (!("originalSource" in entry && isKernel(entry.originalSource))) {
        if (last) stretches.push([line + 1, column + 1]);
      } else if (last?.[0] !== entry.originalSource || last[1] !== entry.originalLine + 1) {
        const { originalSource, originalLine, originalColumn } = entry;
        stretches.push([line + 1, column + 1, [originalSource, originalLine + 1, originalColumn + 1]]);
      }
    }
  }
  return stretches;
}

/** Removes the source maps in dist/, and leaves a table for each bundle that holds kernels. */
export function replaceMapsWithPlaces(): void {
  const maps = readdirSync("dist", { recursive: true, encoding: "utf8" }).filter((name) =>
    name.endsWith(".map"),
  );
  for (const path of maps.map((name) => `dist/${name}`)) {
    const [bundle, map] = [path.replace(/\.map$/, ""), JSON.parse(readFileSync(path, "utf8"))];
    rmSync(path);
    if (!map.sources.some(isKernel)) continue;
    const stretches = stretchesIn(readFileSync(bundle, "utf8"), new SourceMap(map));
    writeFileSync(placesFileOf(bundle), JSON.stringify(stretches));
  }
}
