import { canonicalizePass, csePass, definePipeline, definePlugin } from "tile-opt";
import { bypassSharedPass } from "./bypass-shared.ts";
import { tilelangToTile } from "./convert.ts";
import { tilelangDialect } from "./dialect.ts";
import { mergeCopiesPass } from "./merge-copies.ts";
import { narrowBuffersPass } from "./narrow-buffers.ts";
import { chooseOccupancyPass } from "./occupancy.ts";
import { rereadTablesPass } from "./reread-tables.ts";
import { retilePass, smsOption } from "./retile/choose.ts";

export * from "./dialect.ts";

export const importPipeline = definePipeline({
  name: "tilelang-import",
  summary: "Converts TileLang programs to the tile language, in the form that the scheduler does best with.",
  options: { sms: smsOption },
  steps: ({ sms }) => [
    tilelangToTile,
    canonicalizePass,
    csePass,
    rereadTablesPass,
    mergeCopiesPass,
    narrowBuffersPass,
    bypassSharedPass,
    retilePass.with({ sms }),
    canonicalizePass,
    csePass,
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
    bypassSharedPass,
    retilePass,
    chooseOccupancyPass,
    importPipeline,
  ],
  extensions: { portable: [tilelangToTile] },
});
