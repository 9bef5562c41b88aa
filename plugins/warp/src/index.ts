import { definePlugin } from "tile-opt";
import { warpDialect } from "./dialect.ts";
import { warpToPtx } from "./lowering.ts";
import { interpreterRules } from "./meaning.ts";

export * from "./dialect.ts";

export default definePlugin({
  name: "warp",
  dialects: [warpDialect],
  passes: [warpToPtx],
  implementations: interpreterRules,
  extensions: { distributed: [warpToPtx] },
});
