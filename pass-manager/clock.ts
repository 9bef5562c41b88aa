/** Milliseconds since the process started. `performance.now()` would load a dozen modules at start-up. */
export function now(): number {
  return process.uptime() * 1000;
}
