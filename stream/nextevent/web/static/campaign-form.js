// The campaign that is being edited: from the form to the API's JSON, and back.

import { button, byId, fill, make } from "./dom.js";
import { named } from "./lists.js";
import { startPicker } from "./picker.js";
import { Refused } from "./server.js";

export const LISTS = { next: "Cart", basket: "Usual order", due: "Due", discover: "Discover", together: "Goes with", substitutes: "Substitutes" };
const names = new Map();
let items = [];

const field = (name) => byId(`campaign-${name}`);
const ticks = () => [...field("placements").querySelectorAll("input")];
const unlessEmpty = (list) => (list.length ? list : undefined);
export const linesOf = ({ value }) => value.split("\n").map((line) => line.trim()).filter(Boolean);

// The input has no time zone, and shows the browser's.
const timeIn = ({ value }) => (value ? new Date(value).toISOString() : undefined);
function showTime(input, time) {
  const date = new Date(time);
  input.value = time ? new Date(date - 60_000 * date.getTimezoneOffset()).toISOString().slice(0, -1) : "";
}

function filterIn({ value }) {
  try {
    return value.trim() ? JSON.parse(value) : undefined;
  } catch {
    throw new Refused(400, 'The filter is not JSON. Write it as {"brand": "Own"}.');
  }
}

// Throws `Refused`. All else is for the server to check.
export function readForm() {
  const action = field("action").value;
  return {
    items: unlessEmpty(items),
    where: filterIn(field("where")),
    [action]: action === "hide" || field("amount").valueAsNumber,
    with: unlessEmpty(linesOf(field("with"))),
    placements: unlessEmpty(ticks().filter((tick) => tick.checked).map((tick) => tick.value)),
    stores: unlessEmpty(linesOf(field("stores"))),
    from: timeIn(field("from")),
    until: timeIn(field("until")),
  };
}

export function fillForm(campaign) {
  field("id").value = campaign.id ?? "";
  field("where").value = campaign.where ? JSON.stringify(campaign.where) : "";
  field("action").value = campaign.hide ? "hide" : campaign.boost ? "boost" : "pin";
  field("amount").value = campaign.pin ?? campaign.boost ?? 1;
  for (const name of ["with", "stores"]) field(name).value = (campaign[name] ?? []).join("\n");
  for (const name of ["from", "until"]) showTime(field(name), campaign[name]);
  for (const tick of ticks()) tick.checked = Boolean(campaign.placements?.includes(tick.value));
  showAction();
  showItems(campaign.items ?? []);
}

function showAction() {
  field("amount").hidden = field("amount").disabled = field("action").value === "hide";
}

function showItems(chosen) {
  items = chosen;
  const chip = (item) => {
    const label = named({ item, name: names.get(item) });
    const remove = () => {
      showItems(items.filter((other) => other !== item));
      field("search").focus({ preventScroll: true });
    };
    return make("li", {}, button(remove, { ariaLabel: `Remove ${make("span", {}, label).textContent}` }, label, " ×"));
  };
  fill(field("items"), items.map(chip));
}

function addItem({ item, name }) {
  names.set(item, name);
  showItems([...new Set([...items, item])]);
}

for (const [value, title] of Object.entries(LISTS)) {
  field("placements").append(make("label", {}, make("input", { type: "checkbox", value }), title));
}
field("action").onchange = showAction;
startPicker(field("product"), addItem, true);
