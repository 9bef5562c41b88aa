/** A line on the terminal that follows a long simulation. */
import { writeSync } from "node:fs";
import { isatty } from "node:tty";

const STDERR = 2;
const QUIET_MILLISECONDS = 1000;
const ERASE_LINE = "\r\x1b[K";

/** It writes to the descriptor itself, since the simulator does not yield to a worker's streams. */
export function withProgressLine<T>(run: (onProgress: (started: number, clusters: number) => void) => T): T {
  const start = performance.now();
  let shownAt = start;
  try {
    return run((started, clusters) => {
      if (performance.now() - shownAt < QUIET_MILLISECONDS || !isatty(STDERR)) return;
      shownAt = performance.now();
      writeSync(
        STDERR,
        `${ERASE_LINE}simulating: ${Math.floor((100 * (started - 1)) / clusters)}% after ${Math.round((shownAt - start) / 1000)} s`,
      );
    });
  } finally {
    if (shownAt !== start) writeSync(STDERR, ERASE_LINE);
  }
}
