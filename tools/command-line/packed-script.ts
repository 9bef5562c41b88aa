// An `import` of a built-in module would load all of its lazy parts too.
const { readFileSync, writeFileSync } = process.getBuiltinModule("node:fs");
const { createRequire } = process.getBuiltinModule("node:module");
const { pathToFileURL } = process.getBuiltinModule("node:url");
const { Script } = process.getBuiltinModule("node:vm");

/**
 * Runs a script whose value is a function of `require` and its own URL. V8 ignores a cache that another
 * version of Node wrote. The build sets TILE_WRITE_CODE_CACHE, to add what each of its sample runs compiled.
 */
export function runPackedScript(path: string, cacheName: string): void {
  const cachePath = `${path}.${cacheName}.cache`;
  // The build checks that the script is ASCII, which this reads in half the time.
  const script = new Script(readFileSync(path, "latin1"), {
    filename: path,
    cachedData: readFileSync(cachePath),
  });
  if (process.env.TILE_WRITE_CODE_CACHE)
    process.on("exit", () => writeFileSync(cachePath, script.createCachedData()));
  // Once all output has drained, this spares Node taking its heap apart.
  process.on("beforeExit", () => process.exit());
  script.runInThisContext()(createRequire(path), pathToFileURL(path).href);
}
