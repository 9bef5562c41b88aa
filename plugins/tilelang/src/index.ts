import { canonicalizePass, csePass, definePipeline, definePlugin } from "tile-opt";
import { tilelangToTile } from "./convert.ts";
import { tilelangDialect } from "./dialect.ts";
import { narrowBuffersPass } from "./narrow-buffers.ts";

export * from "./dialect.ts";

export const importPipeline = definePipeline({
  name: "tilelang-import",
  summary: "Converts TileLang programs to the tile language, and drops what the conversion computed in vain.",
  steps: () => [tilelangToTile, canonicalizePass, csePass, narrowBuffersPass],
});

export default definePlugin({
  name: "tilelang",
  dialects: [tilelangDialect],
  passes: [tilelangToTile, narrowBuffersPass, importPipeline],
  extensions: { portable: [importPipeline] },
});
