// Users' text reaches the page only as text nodes, through `make`.

export const byId = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child != null));
  return element;
}

// Leaves an unchanged part alone, so that a selection in it survives the next update.
export function fill(element, ...children) {
  if (make("div", {}, ...children.map((c) => c.cloneNode(true))).innerHTML !== element.innerHTML) {
    element.replaceChildren(...children);
  }
}

export function fillTable(id, headings, rows, whenEmpty) {
  const row = (tag, cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, ...[cell].flat())));
  const parts = rows.length
    ? [make("thead", {}, row("th", headings)), make("tbody", {}, ...rows.map((r) => row("td", r)))]
    : [make("tbody", { className: "quiet" }, row("td", [whenEmpty]))];
  fill(byId(id), ...parts);
}

export function bar(share) {
  const element = make("span", { className: "bar" });
  element.style.width = `${Math.round(100 * share)}%`;
  return element;
}
