// The cart to try. It only asks /v1/recommend, so it changes nothing.

import { byId, make } from "./dom.js";
import { call } from "./server.js";
import { reason, words } from "./words.js";

const basket = new Map();
let choices = [];
let latestQuestion = 0;
let isUntouched = true;

function add(item, name) {
  basket.set(item, name ?? item);
  update();
}

function chip([item, name]) {
  const onclick = () => {
    basket.delete(item);
    byId("item").focus();
    update();
  };
  return make("li", {}, make("button", { onclick, ariaLabel: `Remove ${name}` }, `${name} ×`));
}

function recommendation({ item, name, score, because }) {
  const onclick = () => {
    byId("item").focus({ preventScroll: true });
    add(item, name);
  };
  const text = make("span", {}, name ?? item, make("small", {}, reason(because)));
  const figure = make("span", { className: "score" }, score.toFixed(2));
  return make("li", {}, make("button", { onclick, title: "Add" }, text, figure));
}

function noteFor(answer) {
  if (answer.holdout) return `This ${words.subject} is in the holdout, and is shown nothing.`;
  if (answer.degraded) return `This ${words.subject}'s worker is away, so these are the population's rules.`;
  return answer.items.length ? "" : "Nothing to recommend yet.";
}

async function update() {
  const question = ++latestQuestion;
  byId("basket").replaceChildren(...[...basket].map(chip));
  let answer = { items: [] };
  let note;
  try {
    answer = await call("v1/recommend", { subject: byId("subject").value || null, items: [...basket.keys()] });
    note = noteFor(answer);
  } catch (error) {
    note = error.status ? error.message : "The server cannot be reached.";
  }
  if (question !== latestQuestion) return;
  byId("recommendations").replaceChildren(...answer.items.map(recommendation));
  byId("cart-note").textContent = note;
}

const findItems = (text) => call(`dashboard/items?q=${encodeURIComponent(text)}`).catch(() => []);

async function offerItems() {
  choices = await findItems(byId("item").value);
  byId("items").replaceChildren(...choices.map(({ name }) => make("option", { value: name })));
}

async function offerSubjects() {
  // A read token may not list subjects, and the field still takes any id.
  const subjects = await call("dashboard/subjects").catch(() => []);
  byId("subjects").replaceChildren(...subjects.map((value) => make("option", { value })));
}

async function addTyped(event) {
  event.preventDefault();
  const text = byId("item").value.trim();
  byId("item").value = "";
  if (!text) return;
  const found = [...choices, ...(await findItems(text))];
  const same = (name) => name.toLowerCase() === text.toLowerCase();
  const { item, name } = found.find((each) => same(each.name) || same(each.item)) ?? { item: text };
  add(item, name);
}

export function startCart() {
  byId("add").onsubmit = addTyped;
  byId("item").oninput = byId("item").onfocus = offerItems;
  byId("subject").onfocus = offerSubjects;
  byId("subject").oninput = update;
  document.querySelector(".cart").addEventListener("focusin", () => (isUntouched = false));
}

// Once someone is using the cart, its list moves only when they do.
export function refreshCart() {
  if (isUntouched) update();
}
