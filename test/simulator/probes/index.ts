import { copyProbes } from "./copies.ts";
import { matrixProbes } from "./matrix.ts";
import { scalarProbes } from "./scalar.ts";
import { systemProbes } from "./system.ts";
import { warpMatrixProbes } from "./warp-matrix.ts";

export const probes = [...scalarProbes, ...matrixProbes, ...warpMatrixProbes, ...copyProbes, ...systemProbes];
