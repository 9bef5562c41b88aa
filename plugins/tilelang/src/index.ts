import { canonicalizePass, csePass, definePipeline, definePlugin } from "tile-opt";
import { tilelangToTile } from "./convert.ts";
import { tilelangDialect } from "./dialect.ts";
import { mergeCopiesPass } from "./merge-copies.ts";
import { narrowBuffersPass } from "./narrow-buffers.ts";
import { chooseOccupancyPass } from "./occupancy.ts";
import { rereadTablesPass } from "./reread-tables.ts";

export * from "./dialect.ts";

export const importPipeline = definePipeline({
  name: "tilelang-import",
  summary: "Converts TileLang programs to the tile language, in the form that the scheduler does best with.",
  steps: () => [
    tilelangToTile,
    canonicalizePass,
    csePass,
    rereadTablesPass,
    mergeCopiesPass,
    narrowBuffersPass,
    chooseOccupancyPass,
  ],
});

export default definePlugin({
  name: "tilelang",
  dialects: [tilelangDialect],
  passes: [
    tilelangToTile,
    rereadTablesPass,
    mergeCopiesPass,
    narrowBuffersPass,
    chooseOccupancyPass,
    importPipeline,
  ],
  extensions: { portable: [tilelangToTile] },
});
