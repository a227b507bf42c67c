// Builds elements. Strings only ever become text nodes, so nothing that an agent wrote can become markup.

/** Spells out characters that are invisible or change the direction of text. */
export function printable(text) {
  return String(text).replace(/[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu,
                              (character) => `\\u{${character.codePointAt(0).toString(16)}}`);
}

/** element("td.owner", "text", child). Children that are null, undefined or false are left out. */
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const child of children.flat()) {
    if (child instanceof Node) node.append(child);
    else if (child !== null && child !== undefined && child !== false) node.append(printable(child));
  }
  return node;
}

/** `state` is one of the report's: pass, attention, fail, or plain. */
export function badge(state, text) {
  return element(`span.badge.is-${state}`, text);
}

export function button(text, action, primary = false) {
  const node = element(primary ? "button.primary" : "button", text);
  node.addEventListener("click", action);
  return node;
}

export function moment(text) {
  const time = new Date(text);
  const today = time.toDateString() === new Date().toDateString();
  const node = element("time", time.toLocaleString([], {
    hourCycle: "h23", timeStyle: "medium", dateStyle: today ? undefined : "short",
  }));
  node.title = text;
  return node;
}

export function table(headings, rows) {
  return element("table", element("thead", element("tr", headings.map((text) => element("th", text)))),
                 element("tbody", rows.map((cells) => element("tr", cells))));
}

export function shorten(text, length) {
  return text.length > length ? `${text.slice(0, length)}…` : text;
}
