export const SPLIT_MARKER = "// -----";

/** A part of the input that is compiled on its own. */
export interface Chunk {
  readonly file: string;
  readonly text: string;
  readonly firstLine: number;
}

/** Cuts at the lines that hold just the marker, or the marker and a comment, as the headers of IR dumps do. */
export function splitChunks(file: string, text: string, marker: string | undefined): Chunk[] {
  if (!marker) return [{ file, text, firstLine: 1 }];
  const lines = text.split("\n");
  const isMarker = (line: string): boolean => line === marker || line.startsWith(`${marker}//`);
  const chunks: Chunk[] = [];
  let start = 0;
  for (let end = 0; end <= lines.length; end++) {
    if (end < lines.length && !isMarker(lines[end].trim())) continue;
    chunks.push({ file, text: lines.slice(start, end).join("\n"), firstLine: start + 1 });
    start = end + 1;
  }
  return chunks;
}
