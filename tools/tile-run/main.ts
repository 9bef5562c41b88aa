#!/usr/bin/env node
import { runMain } from "../support/index.ts";
import { tileRun } from "./run.ts";

runMain("tile-run", tileRun);
