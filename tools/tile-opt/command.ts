import { runMain } from "../command-line/index.ts";
import { tileOpt } from "./driver.ts";

runMain("tile-opt", tileOpt);
// Once all output has drained, this spares Node taking its heap apart.
process.on("beforeExit", () => process.exit());
