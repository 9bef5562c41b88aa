import { runMain } from "../support/index.ts";
import { tileOpt } from "./driver.ts";

runMain("tile-opt", tileOpt);
