// The one way to render. Strings only ever become text nodes, so nothing that an agent wrote can become markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | (Leaf | (Leaf | Leaf[])[])[]} Child */
/** @typedef {(event: any) => void} Handler */
/** @typedef {Record<string, string | boolean | undefined | Handler>} Attributes */

/** Set while the element is on the page, and so no part of what a view says. */
const LIVE_ATTRIBUTES = new Set(["open", "aria-disabled"]);
const EVENTS = /** @type {const} */ (["onclick", "onsubmit"]);

/**
 * Spells out characters that are invisible or change the direction of text.
 * @param {string} text
 */
export function printable(text) {
  return text.replace(/[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu,
                      (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

/** @param {Child[]} children */
function nodesOf(children) {
  return children.flat(4).filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : new Text(printable(String(child)))));
}

/**
 * element("a.owner", {href}, "text", child). `data-key` names what an element stands for: see `render`.
 * @param {string} selector
 * @param {...(Child | Attributes)} parts
 */
export function element(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length > 0) node.className = classes.join(" ");
  const attributes = /** @type {Attributes} */ (parts[0]?.constructor === Object ? parts.shift() : {});
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(node, { [name]: value });
    else if (value !== undefined && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...nodesOf(/** @type {Child[]} */ (parts)));
  return node;
}

/** @param {Node} node */
function identity(node) {
  return node instanceof Element ? `${node.tagName} ${node.id} ${node.getAttribute("data-key")}` : "text";
}

/**
 * @param {Node} shown
 * @param {Node} wanted
 */
function update(shown, wanted) {
  if (!(shown instanceof Element && wanted instanceof Element)) {
    if (shown.nodeValue !== wanted.nodeValue) shown.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && !LIVE_ATTRIBUTES.has(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  if (shown instanceof HTMLElement && wanted instanceof HTMLElement) {
    for (const name of EVENTS) Object.assign(shown, { [name]: wanted[name] });
  }
  render(shown, [...wanted.childNodes]);
}

/**
 * Makes `parent` hold `children`. What is there already stays, and with it the focus, the selection and what was
 * typed. An element never comes to stand for another `data-key`.
 * @param {Element} parent
 * @param {Child} children
 */
export function render(parent, children) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), identity);
  const nodes = nodesOf([children]).map((wanted) => {
    const shown = spare.get(identity(wanted))?.pop();
    if (shown) update(shown, wanted);
    return shown ?? wanted;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  let place = parent.firstChild;
  for (const node of nodes) {
    if (node === place) place = node.nextSibling;
    else parent.insertBefore(node, place);
  }
}

/**
 * The sections of a report or an audit, as the service wrote them. The console's policy would run no script in
 * them, if there were one.
 * @param {string} page
 */
export function sectionsOf(page) {
  const main = new DOMParser().parseFromString(page, "text/html").querySelector("main");
  const headline = main?.querySelector("h1");
  headline?.replaceWith(element("h2.headline", headline.textContent));
  return [...(main?.children ?? [])];
}
