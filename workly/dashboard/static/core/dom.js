// Views describe elements with `h`; `patch` changes only what differs, so focus, scroll and typed text
// survive. A string can only ever become a text node or an attribute's value, never markup.
const SVG = "http://www.w3.org/2000/svg";
const TEXT = "#text";
const LIVE_PROPERTIES = new Set(["value", "checked"]);
const drawnFrom = new WeakMap();

class Description {
  constructor(selector, props, children) {
    const [tag, ...classes] = selector.split(".");
    const { key, ...attributes } = props;
    this.tag = tag;
    this.identity = `${selector} ${key ?? ""}`;
    this.props = { ...attributes, class: [...classes, props.class].filter(Boolean).join(" ") || null };
    this.children = children;
  }
}

/**
 * `h("a.button", { href }, "Open")`. The props are optional. Besides attributes they may hold `key`,
 * `style` (an object), event handlers such as `onclick`, and `onmount`, which gets the new element.
 */
export function h(selector, ...children) {
  const props = children[0]?.constructor === Object ? children.shift() : {};
  return new Description(selector, props, children);
}

export function patch(root, ...children) {
  const mounted = [];
  patchChildren(root, children, mounted);
  for (const element of mounted) drawnFrom.get(element).props.onmount(element);
}

function patchChildren(parent, children, mounted) {
  const spare = new Map();
  for (let node = parent.lastChild; node; node = node.previousSibling) {
    const identity = node.nodeType === Node.TEXT_NODE ? TEXT : drawnFrom.get(node)?.identity;
    if (!spare.has(identity)) spare.set(identity, []);
    spare.get(identity).push(node);
  }
  const nodes = children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) =>
      child instanceof Description
        ? patchElement(spare.get(child.identity)?.pop() ?? create(parent, child, mounted), child, mounted)
        : patchText(spare.get(TEXT)?.pop() ?? new Text(), String(child)),
    );
  for (const node of [...spare.values()].flat()) node.remove();
  arrange(parent, nodes);
}

function arrange(parent, nodes) {
  let next = parent.firstChild;
  for (const node of nodes) {
    // Moving an element takes its focus away, so the others move around that one.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function create(parent, { tag, props }, mounted) {
  const inSvg = tag === "svg" || parent.namespaceURI === SVG;
  const element = inSvg ? document.createElementNS(SVG, tag) : document.createElement(tag);
  if (props.onmount) mounted.push(element);
  return element;
}

function patchText(node, text) {
  if (node.data !== text) node.data = text;
  return node;
}

function patchElement(element, description, mounted) {
  const before = drawnFrom.get(element);
  if (before === description) return element;
  drawnFrom.set(element, description);
  patchChildren(element, description.children, mounted); // First, since a select's value needs its options.
  for (const name in { ...before?.props, ...description.props }) {
    const value = description.props[name];
    if (value !== before?.props[name]) setProp(element, name, value);
  }
  return element;
}

function setProp(element, name, value) {
  if (name === "style") {
    for (const property in value) element.style.setProperty(property, value[property]);
  } else if (name.startsWith("on")) {
    // The result is dropped: a handler that happened to return false would cancel the event.
    element[name] = value ? (event) => void value(event) : null;
  } else if (LIVE_PROPERTIES.has(name)) {
    if (element[name] !== value) element[name] = value ?? null;
  } else if (value == null || (value === false && !name.startsWith("aria-"))) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
  }
}
