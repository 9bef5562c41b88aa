/** Syntax colours for IR and PTX, one line at a time. */
import { element } from "./dom.ts";

/** The first that matches wins. Each name is a class in page.css. */
const TOKENS = {
  comment: /\/\/.*/,
  string: /"(?:[^"\\]|\\.)*"/,
  value: /%[\w$.-]+(?:#\d+)?/,
  symbol: /[@^$][\w$.-]+/,
  attribute: /#[\w$.]+|(?<![\w:])\.[a-z]\w*/,
  type: /![\w$.]+|(?<![\w.]|\.\w*x)(?:tensor|memref|vector|index)\b|(?<=^|[^\w.]|[\d?]x)(?:[su]?i\d+|[bt]?f\d+\w*)\b/,
  op: /\b[a-z_]\w*(?:(?:\.|::)\w+)+|\b(?:module|return|bra|ret)\b/,
  number: /(?<![\w.])-?(?:0[xfd][\da-fA-F]+|\d+(?:\.\d*)?(?:e[-+]?\d+)?)|(?<=[\d?]x)\d+|\b(?:true|false)\b/,
};

const KINDS = Object.keys(TOKENS);
const ANY_TOKEN = new RegExp(
  Object.values(TOKENS)
    .map(({ source }) => `(${source})`)
    .join("|"),
  "g",
);

export type Stretch = readonly [start: number, end: number];

/** Where a query stands in a text, whatever its case. */
export function matchesIn(text: string, query: string): Stretch[] {
  const pattern = query && new RegExp(query.replace(/[^\w\s]/g, "\\$&"), "gi");
  return pattern
    ? [...text.matchAll(pattern)].map(({ index, 0: found }) => [index, index + found.length])
    : [];
}

/** The text as nodes, with its tokens coloured, what matches `query` marked, and a new line at each break. */
export function coloured(
  text: string,
  query: string = "",
  breaks: readonly number[] = [],
): (Node | string)[] {
  const kinds = new Array<string>(text.length).fill("");
  for (const found of text.matchAll(ANY_TOKEN)) {
    const kind = KINDS[found.findIndex((group, i) => i > 0 && group !== undefined) - 1];
    kinds.fill(`token-${kind}`, found.index, found.index + found[0].length);
  }
  for (const [start, end] of matchesIn(text, query))
    for (let at = start; at < end; at++) kinds[at] += " match";
  const nodes: (Node | string)[] = [];
  for (let start = 0, end = 1; start < text.length; end++) {
    const isBreak = breaks.includes(end);
    if (kinds[end] === kinds[start] && !isBreak) continue;
    const part = text.slice(start, end);
    nodes.push(kinds[start] ? element("span", kinds[start], part) : part);
    if (isBreak) nodes.push(element("br", ""));
    start = end;
  }
  return nodes;
}
