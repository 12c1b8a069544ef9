// User-supplied text is inserted only as text nodes, never as HTML.
export const getElement = (id) => document.getElementById(id);

export function createElement(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function createButton(label, onclick) {
  return createElement("button", { type: "button", className: "small", onclick }, label);
}

export function downloadFile(fileName, mimeType, content) {
  const href = URL.createObjectURL(new Blob([content], { type: mimeType }));
  createElement("a", { href, download: fileName.replace(/[^\p{L}\p{N}.]+/gu, "-") }).click();
}
