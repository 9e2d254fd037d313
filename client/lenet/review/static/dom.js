// Building the page. Text only ever goes in as text.

export const byId = (id) => document.getElementById(id);
export const number = (value) => value.toLocaleString("en");

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const element = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
export const shape = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function show(view) {
  for (const section of document.querySelectorAll("main > section")) section.hidden = section.id !== view;
}

export function tell(id, text, failed = false) {
  Object.assign(byId(id), { textContent: text, hidden: !text }).classList.toggle("failed", failed);
}

// A file's name at the start keeps its case.
export const sentence = (text) => text.replace(/^[a-z](?=[a-z]*[ ,])/, (first) => first.toUpperCase()).replace(/[^.?]$/, "$&.");
