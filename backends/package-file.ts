import { createRequire } from "node:module";
import { dirname, join } from "node:path";

/** The path of a file in this package, whether the caller runs from the sources or from a bundle. */
export function packageFile(relativePath: string): string {
  return join(dirname(createRequire(import.meta.url).resolve("#package.json")), relativePath);
}
