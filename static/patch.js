// Makes one element like another, in place. Whatever stays keeps its focus, its selection and its highlight.

export const RECORD = ":is(li, article, details)[id]";

/** What the reader or this script has set, and the server knows nothing of. */
const OWN_ATTRIBUTES = ["open", "data-new"];

/**
 * @typedef {object} Rules
 * @property {Element} guest An element of the script's own, which may stand anywhere.
 * @property {(before: Element | null, record: Element) => boolean} mayPlace Asked before a list's item is added or moved.
 */

/**
 * @param {Node} node
 * @param {Node} fresh
 * @param {Rules} rules
 */
export function patch(node, fresh, rules) {
  if (node.isEqualNode(fresh)) return;
  if (!(node instanceof Element && fresh instanceof Element)) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (OWN_ATTRIBUTES.includes(name) || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  patchChildren(node, fresh, rules);
}

/**
 * What is gone or changed is so at once. Only an item's arrival or its move can be held back.
 * @param {Element} parent
 * @param {Element} fresh
 * @param {Rules} rules
 */
function patchChildren(parent, fresh, rules) {
  const isList = [parent, fresh].some((it) => it.querySelector(`:scope > ${RECORD}`));
  const nodesOf = (/** @type {Element} */ it) => [...(isList ? it.children : it.childNodes)].filter((node) => node !== rules.guest);
  const spare = nodesOf(parent);
  const pairs = nodesOf(fresh).map((next) => {
    const place = spare.findIndex((node) => keyOf(node) === keyOf(next));
    return { next, old: place < 0 ? undefined : spare.splice(place, 1)[0] };
  });
  spare.forEach((node) => node.remove());
  let ahead = nodesOf(parent);
  for (const { next, old } of pairs) {
    if (old) patch(old, next, rules);
    const [before = null] = ahead;
    ahead = ahead.filter((node) => node !== old);
    const node = old ?? document.importNode(next, true);
    if (node === before) continue;
    const isItem = node instanceof Element && node.matches(RECORD);
    if (!isItem || rules.mayPlace(/** @type {Element | null} */ (before), node)) parent.insertBefore(node, before);
  }
}

/** @param {Node} node */
function keyOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  // The newest reply's mark moves on, and its line stays.
  return `${node.nodeName} ${node.id === "newest" ? "" : node.id} ${node.getAttribute("href")} ${node.classList[0]}`;
}
