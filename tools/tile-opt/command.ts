import { runMain } from "../command-line/index.ts";
import { tileOpt } from "./driver.ts";

runMain("tile-opt", tileOpt);
