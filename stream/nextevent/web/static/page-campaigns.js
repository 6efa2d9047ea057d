// A shop's campaigns: how each has done, a form to edit one, and its list before and after.

import { fillForm, linesOf, LISTS, readForm } from "./campaign-form.js";
import { button, byId, fill, make, quiet, setText, small, table } from "./dom.js";
import { preview } from "./lists.js";
import { call, causeOf, PATIENT_MS, Refused } from "./server.js";
import { count, counted, eventTime, percent, points } from "./words.js";

const HEADINGS = ["Campaign", "Does", "Status", "Lists shown", "Adds", "Revenue", "Cost"];
const MOST_NAMED = 3;
let known = [];
let editing = null;
let latestLoad = 0;

export const title = () => "Campaigns";
export const show = () => load();

const pathOf = (id) => `v1/campaigns/${encodeURIComponent(id)}`;
const some = (list) => list.slice(0, MOST_NAMED).join(", ") + (list.length > MOST_NAMED ? ` and ${count(list.length - MOST_NAMED)} more` : "");

async function load() {
  const turn = ++latestLoad;
  try {
    const { campaigns } = await call("v1/campaigns");
    if (turn !== latestLoad) return;
    known = campaigns;
    fill(byId("campaigns"), table(HEADINGS, known.map(cellsOf), "There are no campaigns yet. Make one below.", ["Does"]));
  } catch (error) {
    fill(byId("campaigns"), quiet(causeOf(error)));
  }
}

function cellsOf(campaign) {
  const { id, results } = campaign;
  const open = button(() => edit(campaign, true), { className: "plain", ariaLabel: `Edit ${id}` }, id);
  return [open, inWords(campaign), statusOf(campaign), count(results.impressions), count(results.adds), results.revenue.toFixed(2), costOf(results)];
}

function inWords({ items, where, pin, boost, with: cart, placements, stores }) {
  const products = items ? some(items) : `products with ${JSON.stringify(where)}`;
  const does = pin ? `Pins ${products} at place ${pin}` : boost ? `Multiplies the scores of ${products} by ${boost}` : `Hides ${products}`;
  const limits = [cart && `with ${some(cart)}`, placements && `in ${placements.map((each) => LISTS[each]).join(", ")}`, stores && `at ${some(stores)}`];
  return [does, small(limits.filter(Boolean).join(" · "))];
}

function statusOf({ status, from, until }) {
  if (status === "upcoming") return ["Upcoming", small(`from ${eventTime(from)}`)];
  return [status === "ended" ? "Ended" : "Running", until && small(`until ${eventTime(until)}`)];
}

function costOf({ steps, hit_rate, hit_rate_without, hit_rate_cost }) {
  if (!steps) return "Not measured yet";
  const rates = `${percent(hit_rate)} with it, ${percent(hit_rate_without)} without, on ${counted(steps, "purchase")}`;
  return [`${points(hit_rate_cost)} points`, small(rates)];
}

function edit(campaign, movesFocus = false) {
  editing = campaign.id ?? null;
  fillForm(campaign);
  setText(byId("editor-title"), editing === null ? "New campaign" : `Edit ${editing}`);
  byId("campaign-delete").hidden = editing === null;
  byId("campaign-id").readOnly = editing !== null;
  fill(byId("preview"));
  tell("");
  if (movesFocus) byId("editor-title").focus();
}

function tell(text, isBad = false) {
  setText(byId("campaign-note"), text);
  byId("campaign-note").className = isBad ? "bad" : "quiet";
}

// `act` returns what to say once it is done.
async function change(act) {
  try {
    tell(await act());
    await load();
  } catch (error) {
    tell(causeOf(error), true);
  }
}

async function save() {
  const id = byId("campaign-id").value.trim();
  if (editing === null && known.some((each) => each.id === id)) throw new Refused(409, "A campaign has that name. Choose another, or edit that one.");
  edit(await call(pathOf(id), readForm(), PATIENT_MS, "PUT"));
  return "Saved.";
}

async function remove() {
  const id = editing;
  if (!confirm(`Delete the campaign ${id}?`)) return "";
  await call(pathOf(id), null, PATIENT_MS, "DELETE");
  edit({}, true);
  return `Deleted ${id}.`;
}

async function showPreview() {
  try {
    const campaign = readForm();
    const question = {
      subject: byId("preview-subject").value.trim() || null,
      items: linesOf(byId("preview-cart")),
      placement: byId("preview-placement").value,
      store: campaign.stores?.[0],
      time: new Date(campaign.from) > new Date() ? campaign.from : undefined,
    };
    const id = byId("campaign-id").value.trim() || "this campaign";
    const { before, after } = await call("dashboard/preview", { id, campaign, question }, PATIENT_MS);
    const side = (heading, answer) => make("section", { ariaLabel: heading }, make("h4", {}, heading), preview(answer));
    const isSame = String(before.items.map((each) => each.item)) === String(after.items.map((each) => each.item));
    const note = isSame && quiet("The campaign does not change this list. Check its cart, lists and dates, and that its products can be offered.");
    fill(byId("preview"), side("Without it", before), side("With it", after), note);
  } catch (error) {
    fill(byId("preview"), make("p", { className: "bad" }, causeOf(error)));
  }
}

function onSubmit(id, act) {
  byId(id).onsubmit = (event) => {
    event.preventDefault();
    act();
  };
}

fill(byId("preview-placement"), Object.entries(LISTS).map(([value, name]) => make("option", { value }, name)));
onSubmit("campaign", () => change(save));
onSubmit("campaign-preview", showPreview);
byId("campaign-delete").onclick = () => change(remove);
byId("campaign-clear").onclick = () => edit({}, true);
