import { canonicalizePass, definePlugin } from "tile-opt";
import { quantDialect } from "./dialect.ts";
import { quantToArith } from "./lowering.ts";
import "./meaning.ts";
import { parametersBackend } from "./parameters.ts";

export * from "./dialect.ts";

export default definePlugin({
  name: "quant",
  dialects: [quantDialect],
  passes: [quantToArith],
  backends: [parametersBackend],
  extensions: { portable: [canonicalizePass, quantToArith] },
});
