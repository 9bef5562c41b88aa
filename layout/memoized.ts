/** Remembers a search for layouts, which passes repeat for every op of one shape. Its arguments are plain data. */
export function memoized<Args extends readonly unknown[], Result extends object>(
  search: (...args: Args) => Result,
): (...args: Args) => Result {
  const known = new Map<string, Result>();
  return (...args) => {
    const key = JSON.stringify(args);
    const result = known.get(key) ?? search(...args);
    known.set(key, result);
    return result;
  };
}
