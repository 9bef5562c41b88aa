/** `tile-opt/interpreter`: gives a plugin's ops a meaning for `tile-run --device=interp` and `--check`. */
export { type Agent, defineRule, Fault, type RuntimeValue, Tile } from "../interpreter/index.ts";
