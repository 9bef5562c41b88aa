import { readdirSync, readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { generatedFiles, generatedFolders } from "../scripts/reference/index.ts";

it("has generated files that match the definitions (run `npm run reference`)", async () => {
  const files = await generatedFiles();
  const onDisk = generatedFolders.flatMap((folder) => readdirSync(folder).map((name) => `${folder}/${name}`));
  expect(onDisk.sort()).toEqual([...files.keys()].sort());
  expect(onDisk.filter((path) => readFileSync(path, "utf8") !== files.get(path))).toEqual([]);
});
