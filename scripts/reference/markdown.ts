export const GENERATED_NOTICE = "Generated from the definitions by `npm run reference`.";

type Part = string | undefined | false;

export function paragraphs(...parts: readonly Part[]): string {
  return parts.filter(Boolean).join("\n\n");
}

export function page(title: string, ...parts: readonly Part[]): string {
  return `${paragraphs(`<!-- ${GENERATED_NOTICE} -->`, `# ${title}`, ...parts)}\n`;
}

export function code(text: string): string {
  return `\`${text}\``;
}

/** Nothing if there are no rows. */
export function table(headings: readonly string[], rows: readonly (readonly string[])[]): string {
  if (rows.length === 0) return "";
  const line = (cells: readonly string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [line(headings), `|${"---|".repeat(headings.length)}`, ...rows.map(line)].join("\n");
}
