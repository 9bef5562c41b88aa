import { runMain } from "../command-line/index.ts";
import { tileRun } from "./run.ts";

runMain("tile-run", tileRun);
