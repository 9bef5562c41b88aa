import { enumOption } from "../pass-manager/index.ts";
import { targetNames } from "../targets/index.ts";

/** The `target` option of every pass that needs to know the chip. */
export const targetOption = enumOption(targetNames, undefined, "The chip to compile for");
