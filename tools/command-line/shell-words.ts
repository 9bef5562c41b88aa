/** One word of a POSIX shell command. */
export function shellQuote(text: string): string {
  return /^[\w./+:=-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
