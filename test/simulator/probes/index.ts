import { copyProbes } from "./copies.ts";
import { matrixProbes } from "./matrix.ts";
import { scalarProbes } from "./scalar.ts";

export const probes = [...scalarProbes, ...matrixProbes, ...copyProbes];
