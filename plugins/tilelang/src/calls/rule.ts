import type { Context } from "../context.ts";
import type { Call } from "../tree.ts";
import type { Datum } from "../values/emitter.ts";

/** Converts one call. One that is only a statement gives nothing. */
// biome-ignore lint/suspicious/noConfusingVoidType: most rules for statements have no `return`
export type CallRule = (c: Context, call: Call) => Datum | void;

/** By the name of the call, without its namespace. */
export type CallRules = Readonly<Record<string, CallRule>>;
