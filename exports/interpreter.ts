/** `tile-opt/interpreter`: gives a plugin's ops a meaning for `tile-run --device=interp` and `--check`. */
export {
  type Agent,
  defineRule,
  Fault,
  interpreterRule,
  type RuntimeValue,
  Tile,
  type Window,
  wholeWindow,
} from "../interpreter/index.ts";
