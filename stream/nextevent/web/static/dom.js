// Users' text reaches the page only as text nodes, through `make` and `setText`.

export const byId = (id) => document.getElementById(id);

// Children may be nested in lists. Those that are null, false or empty are left out.
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");

// A live region is read out again whenever it is set.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Touches only what has changed, so that the focus and a selection survive the next update.
export function fill(element, ...children) {
  const fresh = [...make("div", {}, children).childNodes];
  while (element.childNodes.length > fresh.length) element.lastChild.remove();
  fresh.forEach((node, at) => {
    const old = element.childNodes[at];
    if (!old) element.append(node);
    else if (node.nodeType === Node.ELEMENT_NODE && old.cloneNode().isEqualNode(node.cloneNode())) {
      old.onclick = node.onclick;
      fill(old, [...node.childNodes]);
    } else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
}

export const quiet = (text) => text && make("p", { className: "quiet" }, text);
export const small = (text) => text && make("small", {}, text);
export const flag = (name) => make("code", { className: "flag" }, name);
export const row = (...cards) => make("div", { className: "row halves" }, cards);

export function card(id, title, note, ...children) {
  return make("section", { id, className: "card" }, make("h3", {}, title), quiet(note), children);
}

export function figure(name, value, ...notes) {
  const parts = [make("dd", { className: "figure" }, value), notes.map((note) => note && make("dd", { className: "quiet" }, note))];
  return make("div", {}, make("dt", {}, name), parts);
}

// On a phone each row becomes a block, in which a cell shows its own heading. The columns named in
// `prose` hold sentences and not figures.
export function table(headings, rows, whenEmpty, prose = []) {
  if (!rows.length) return make("p", { className: "quiet none" }, whenEmpty);
  const cell = (tag) => (content, column) => {
    const element = make(tag, { className: prose.includes(headings[column]) ? "prose" : "" }, content);
    element.dataset.heading = headings[column];
    return element;
  };
  const head = make("thead", {}, make("tr", {}, headings.map(cell("th"))));
  const body = make("tbody", {}, rows.map((cells) => make("tr", {}, cells.map(cell("td")))));
  return make("table", { className: "data" }, head, body);
}

// A list changes under the pointer after a click, so a second click that follows at once would hit
// what has taken the first one's place. The keyboard's clicks have a `detail` of 0.
const SETTLING_MS = 600;
let clicked = { timeStamp: -Infinity };

function isHasty(event) {
  const isNear = Math.hypot(event.clientX - clicked.clientX, event.clientY - clicked.clientY) < 24;
  const isSoon = event.timeStamp - clicked.timeStamp < SETTLING_MS;
  if (event.detail) clicked = event;
  return event.detail > 1 || (event.detail === 1 && isNear && isSoon);
}

export function button(act, properties, ...children) {
  const onclick = (event) => isHasty(event) || act();
  return make("button", { type: "button", onclick, ...properties }, children);
}

// An interval and its estimate on a scale from `least` to `most`, with a tick at `mark`.
export function range({ low, value, high, mark }, least, most) {
  const place = (number) => (100 * (number - least)) / (most - least || 1);
  const part = (className, from, to) => {
    const element = make("span", { className });
    element.style.left = `${place(from).toFixed(1)}%`;
    if (to != null) element.style.width = `${(place(to) - place(from)).toFixed(1)}%`;
    return element;
  };
  return make("span", { className: "range" }, part("mark", mark), part("span", low, high), part("point", value));
}
