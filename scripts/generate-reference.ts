/** Rewrites the files that follow from the definitions: docs/reference/ and exports/dialects/. */
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { generatedFiles, generatedFolders } from "./reference/index.ts";

const files = await generatedFiles();
for (const folder of generatedFolders) rmSync(folder, { recursive: true, force: true });
for (const [path, text] of files) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}
