/** Strings among the children become text, never markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: readonly (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export function button(
  className: string,
  action: () => void,
  ...children: readonly (Node | string)[]
): HTMLButtonElement {
  const made = element("button", className, ...children);
  made.onclick = action;
  return made;
}
