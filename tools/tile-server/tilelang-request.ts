/** Converts TileLang's tree. The result needs no plugin, so everything after it goes through the disk cache. */
import { createRegistry, loadModule, runPasses } from "../../pipelines/index.ts";
import { printOp } from "../../syntax/index.ts";

export async function importTileLang({ text, sms }: { text: string; sms: number }): Promise<string> {
  const { default: plugin, importPipeline } = await import("../../plugins/tilelang/src/index.ts");
  const registry = createRegistry().use(plugin);
  const module = loadModule(text, { file: "<tilelang tree>", registry });
  return printOp(runPasses(module, [importPipeline.with({ sms })], { registry }), { locations: true });
}
