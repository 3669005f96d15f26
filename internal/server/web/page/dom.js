// Makes elements, and changes those on the screen into them. Nothing here reads text as markup.

/** @typedef {(event: Event) => void} Handler */

/** @type {WeakMap<Element, Map<string, Handler>>} */
const handlers = new WeakMap();

/** @type {Handler} */
function dispatch(event) {
  handlers.get(/** @type {Element} */ (event.currentTarget))?.get(event.type)?.(event);
}

/**
 * Keeps what a machine calls something from reordering or hiding the text around it.
 * @param {string} text
 */
export const plain = (text) => text.replace(/[^\P{Cc}\n\t]|\p{Cf}/gu, "\uFFFD");

/**
 * @param {Child} child
 * @returns {Node[]}
 */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child instanceof Node) return [child];

  return child === false || child === undefined || child === "" ? [] : [document.createTextNode(plain(String(child)))];
}

/**
 * Makes an element. A function under "onNAME" handles that event. An element with a "key" is only ever changed into one with the same.
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {{[name: string]: string | number | boolean | undefined | Handler}} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);

  /** @type {Map<string, Handler>} */
  const own = new Map();

  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") own.set(name.slice(2), value);
    else if (value !== undefined && value !== false) element.setAttribute(name === "key" ? "data-key" : name, value === true ? "" : String(value));
  }

  listen(element, own);
  element.append(...nodes(children));

  return element;
}

/**
 * @param {Element} element
 * @param {Map<string, Handler>} own
 */
function listen(element, own) {
  handlers.set(element, own);

  for (const type of own.keys()) element.addEventListener(type, dispatch);
}

/** @param {Node} node */
const kindOf = (node) => (node instanceof HTMLElement ? `${node.nodeName} ${node.dataset.key ?? node.className}` : node.nodeName);

/**
 * Makes an element's children these. What stays is not made anew, so it keeps the focus, a selection and what was typed.
 * @param {Element} parent
 * @param {Child} children
 */
export function patch(parent, children) {
  /** @type {Map<string, ChildNode[]>} */
  const old = new Map();

  for (const node of parent.childNodes) old.set(kindOf(node), [...(old.get(kindOf(node)) ?? []), node]);

  const wanted = nodes(children).map((node) => become(old.get(kindOf(node))?.shift(), node));

  for (const node of [...old.values()].flat()) node.remove();

  wanted.forEach((node, i) => {
    if (parent.childNodes[i] !== node) parent.insertBefore(node, parent.childNodes[i] ?? null);
  });
}

/**
 * @param {Node | undefined} old
 * @param {Node} next
 */
function become(old, next) {
  if (old instanceof Element && next instanceof Element) {
    for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);

    listen(old, handlers.get(next) ?? new Map());
    patch(old, [...next.childNodes]);
  } else if (old && old.nodeValue !== next.nodeValue) {
    old.nodeValue = next.nodeValue;
  }

  return old ?? next;
}

/** @param {Event} event */
export const input = (event) => /** @type {HTMLInputElement} */ (event.target);
