/** The font is monospaced, so where a line breaks needs no measuring. */

const HANGING_COLUMNS = 4;
export const FEWEST_COLUMNS = 4 * HANGING_COLUMNS;

/** How far the later parts of a line are indented. */
export function hangOf(text: string, columns: number): number {
  return Math.min(text.search(/\S|$/) + HANGING_COLUMNS, Math.floor(columns / 2));
}

/** Where the later parts start: after a space, unless a word is too long for that. */
export function breaksOf(text: string, columns: number): number[] {
  const breaks: number[] = [];
  for (let start = 0, room = columns; text.length - start > room; room = columns - hangOf(text, columns)) {
    const afterSpace = text.lastIndexOf(" ", start + room - 1) + 1;
    start = afterSpace > start + room / 2 ? afterSpace : start + room;
    breaks.push(start);
  }
  return breaks;
}
