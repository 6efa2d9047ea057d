// The cart to try. It only asks /v1/recommend, so it changes nothing. Its content is in the address.

import { addressOf, amend, here, queryOf } from "./address.js";
import { button, byId, fill, make, setText } from "./dom.js";
import { Freshness } from "./freshness.js";
import { entry, isUnsettled, named, noteOn, recommend } from "./lists.js";
import { startPicker } from "./picker.js";
import { call, causeOf, PATIENT_MS } from "./server.js";
import { counted, words } from "./words.js";

// So that typing an id does not look up, and put in the audit record, each start of it.
const TYPING_MS = 400;
const FOLLOW_MS = 4000;
const names = new Map();
const freshness = new Freshness();
let latestQuestion = 0;
let isAsking = false;
let isAdmin = false;
let typing;

const basket = () => [...new Set(here().query.getAll("item"))];
const subject = () => here().query.get("subject") ?? "";

function change(items) {
  amend({ item: items });
  byId("item").focus({ preventScroll: true });
  update();
}

function add({ item, name }) {
  names.set(item, name);
  change([...new Set([...basket(), item])]);
}

function showBasket() {
  const chip = (item) => {
    const remove = () => change(basket().filter((other) => other !== item));
    const label = named({ item, name: names.get(item) });
    const ariaLabel = `Remove ${make("span", {}, label).textContent}`;
    return make("li", {}, button(remove, { ariaLabel }, label, " ×"));
  };
  fill(byId("basket"), basket().map(chip));
}

function showList(answer) {
  const choice = (listed) => button(() => add(listed), { className: "entry", title: "Add" }, entry(listed, named(listed)));
  fill(byId("recommendations"), answer.items.map((listed) => make("li", {}, choice(listed))));
  setText(byId("cart-note"), noteOn(answer));
}

async function aboutSubject(id) {
  if (!id.trim()) return "";
  if (!isAdmin) return `Only the admin token can tell whether this ${words.subject} is known.`;
  try {
    const found = await call(`dashboard/subject?${queryOf({ id })}`, null, PATIENT_MS);
    const history = words.has_timeline ? counted(found.event_count, "event") : counted(found.basket_count, words.basket);
    return make("a", { href: addressOf("subjects", { id }) }, `Known, with ${history}`);
  } catch (error) {
    if (error.status !== 404) return causeOf(error);
    return make("strong", { className: "warm" }, `Unknown ${words.subject}. This is the list for someone new.`);
  }
}

// An address has only the ids.
async function learnNames() {
  const id = basket().filter((item) => !names.has(item));
  if (!id.length) return;
  const { items } = await call(`dashboard/items?${queryOf({ id })}`).catch(() => ({ items: [] }));
  for (const { item, name } of items) names.set(item, name);
}

async function update() {
  const question = ++latestQuestion;
  isAsking = true;
  showBasket();
  const asked = recommend({ subject: subject().trim() || null, items: basket() });
  const [answer, about] = await Promise.all([asked, aboutSubject(subject()), learnNames()]);
  if (question !== latestQuestion) return;
  isAsking = false;
  if (isUnsettled(answer)) freshness.expire();
  showBasket();
  showList(answer);
  fill(byId("subject-note"), about);
}

function clear(problem) {
  latestQuestion++;
  isAsking = false;
  freshness.expire();
  showList({ items: [], problem });
  fill(byId("subject-note"));
}

export function openCart() {
  byId("subject").value = subject();
  showBasket();
  clear("Loading…");
}

export const loseCart = () => clear("There is no list while the server cannot be reached.");

// A list stays still while it is being used, but not once it holds what has been erased.
export function pollCart(overview) {
  isAdmin = overview.is_admin;
  const isAtRest = !byId("recommendations").matches(":hover, :focus-within");
  freshness.pause = isAtRest ? FOLLOW_MS : Infinity;
  if (!isAsking && (freshness.isDue(overview) || (isAtRest && !subject()))) update();
}

startPicker(byId("add"), add);
byId("subject").onfocus = async () => {
  const subjects = isAdmin ? await call("dashboard/subjects").catch(() => []) : [];
  fill(byId("subjects"), subjects.map((value) => make("option", { value })));
};
byId("subject").onblur = () => fill(byId("subjects"));
byId("subject").oninput = ({ target }) => {
  amend({ subject: target.value });
  clear("Loading…");
  isAsking = true;
  clearTimeout(typing);
  typing = setTimeout(() => byId("overview-page").hidden || update(), TYPING_MS);
};
