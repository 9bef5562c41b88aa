import { markReadOnlyPass } from "./transforms/mark-read-only.ts";
import { outlineGridsPass } from "./transforms/outline-grids.ts";

export { markReadOnlyPass, outlineGridsPass };
export const launchPasses = [markReadOnlyPass, outlineGridsPass];
