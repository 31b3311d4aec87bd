// Building elements. Text goes in as text nodes, never as markup.

export const $ = (id) => document.getElementById(id);

// An attribute that is undefined is removed. `color` sets the CSS variable of that name.
export function set(node, { color, ...attributes }) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value === undefined) node.removeAttribute(name);
    else if (node.getAttribute(name) !== String(value)) node.setAttribute(name, value);
  }
  if (color) node.style.setProperty("--color", color);
  return node;
}

function fill(node, attributes, children) {
  set(node, attributes).append(...children);
  return node;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Gives `parent` a child for each item. A child stays for as long as its key does, because
// an element that is replaced loses the focus, and any click that has begun on it.
export function showList(parent, items, { key = (item) => item, create, refresh }) {
  const focused = document.activeElement;
  const old = new Map([...parent.children].map((child) => [child.key, child]));
  const children = items.map((item) => old.get(key(item)) ?? Object.assign(create(item), { key: key(item) }));
  const kept = new Set(children);
  for (const child of old.values()) if (!kept.has(child)) child.remove();
  let next = parent.firstElementChild;
  children.forEach((child, index) => {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
    refresh?.(child, items[index]);
  });
  if (document.activeElement !== focused) (focused.isConnected ? focused : $("stage")).focus();
}

// Wraps a function so that it runs only when one of its arguments is another than last time.
export function onChange(action) {
  let last = null;
  return (...values) => {
    if (last?.every((value, index) => value === values[index])) return;
    last = values;
    action(...values);
  };
}
