export const $ = (selector) => document.querySelector(selector);

// h makes an element. Strings become text nodes, so nothing that a user wrote is ever read as HTML.
export function h(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}
