/**
 * A function that is defined by recursion over a graph with no cycle, such as the operands of a value,
 * made iterative and memoised: each key is worked out once, however many paths lead to it and however long.
 * `compute` may ask only for the keys that `inputsOf` lists.
 */
export function onDemand<Key, Answer>(
  inputsOf: (key: Key) => readonly Key[],
  compute: (key: Key, answerOf: (input: Key) => Answer) => Answer,
  answers: Map<Key, Answer> = new Map(),
): (key: Key) => Answer {
  const answerOf = (key: Key): Answer => {
    if (!answers.has(key)) solve(key);
    return answers.get(key) as Answer;
  };
  const solve = (root: Key): void => {
    const opened = new Set<Key>();
    for (const stack = [root]; stack.length > 0; ) {
      const key = stack[stack.length - 1];
      if (answers.has(key)) stack.pop();
      else if (opened.has(key)) answers.set(key, compute(key, answerOf));
      else {
        opened.add(key);
        for (const input of inputsOf(key).toReversed()) stack.push(input);
      }
    }
  };
  return answerOf;
}
