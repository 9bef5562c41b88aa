/** A part of the input that is compiled on its own. */
export interface Chunk {
  readonly file: string;
  readonly text: string;
  readonly firstLine: number;
}

/** Cuts at the lines that hold just the marker. */
export function splitChunks(file: string, text: string, marker: string | undefined): Chunk[] {
  if (!marker) return [{ file, text, firstLine: 1 }];
  const lines = text.split("\n");
  const chunks: Chunk[] = [];
  let start = 0;
  for (let end = 0; end <= lines.length; end++) {
    if (end < lines.length && lines[end].trim() !== marker) continue;
    chunks.push({ file, text: lines.slice(start, end).join("\n"), firstLine: start + 1 });
    start = end + 1;
  }
  return chunks;
}
