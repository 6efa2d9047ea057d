// One subject: their history or timeline, and what each placement would show them now.

import { addressOf, amend, here, queryOf } from "./address.js";
import { button, byId, card, make, quiet, small, table } from "./dom.js";
import { isUnsettled, itemLink, preview, recommend } from "./lists.js";
import { call, changeToken, PATIENT_MS } from "./server.js";
import { View } from "./view.js";
import { count, counted, eventTime, PLACEMENTS, words } from "./words.js";

const view = new View("subject-view", load);
// Each list that is asked for is audited, so they are kept for a while if the history is as it was.
const LISTS_KEPT_MS = 30_000;
const DAY_MS = 86_400_000;
let wantsDiscover = false;
let kept;

export const title = () => `${words.Subject}s`;
export const show = (overview) => view.poll(overview);
export const lose = () => view.reset("Nothing is shown while the server cannot be reached.");

export function open() {
  byId("subject-search").value = here().query.get("id") ?? "";
  byId("as-of").hidden = true;
  view.reset();
}

async function load(show, overview, isFirst, isOutdated) {
  if (isOutdated) kept = null;
  const id = here().query.get("id");
  if (!overview.is_admin) {
    const note = `This token may read the totals and the rules, but no ${words.subject}'s history.`;
    return void show(card("needs-admin", "This page needs the admin token", note, button(changeToken, {}, "Use another token")));
  }
  if (!id) return void (await showSome(show, overview));
  let found;
  try {
    found = await call(`dashboard/subject?${queryOf({ id })}`, null, PATIENT_MS);
  } catch (error) {
    if (error.status !== 404) throw error;
    byId("as-of").hidden = true;
    const unknown = card("unknown-subject", `Unknown ${words.subject}`, "Nothing is stored under this id. It was never seen, or was erased or merged.");
    return void (await showSome((...some) => show(unknown, some), overview, id));
  }
  const names = new Map(found.names);
  const link = (item) => itemLink({ item, name: names.get(item) });
  const history = words.has_timeline ? timelineCard(found, link) : basketsCard(found, link);
  const showWith = (previews) => show(summary(found), make("div", { className: "row halves tops" }, make("div", { className: "stack" }, previews), history));
  if (isFirst) showWith(quiet("Asking for the lists…"));
  const questions = questionsFor(found, link, overview);
  const basis = JSON.stringify(found);
  let lists = kept;
  if (lists?.basis !== basis || Date.now() - lists.time > LISTS_KEPT_MS) {
    const answers = await Promise.all(questions.map(({ placement, asks }) => asks && recommend({ subject: id, placement, ...asks })));
    lists = { basis, answers, time: Date.now() };
  }
  showWith(questions.map((question, at) => placementCard(question, lists.answers[at])));
  kept = lists;
  return lists.answers.some((answer) => answer && isUnsettled(answer));
}

// Every id that is listed is audited, so the list is asked for again only if one may have gone.
async function showSome(show, { totals, workers }, part = "") {
  const isKept = kept?.part === part && (part || kept.ids.length > 0);
  const ids = isKept ? kept.ids : await call(`dashboard/subjects?${queryOf({ q: part })}`, null, PATIENT_MS);
  kept = { part, ids };
  const links = ids.map((id) => make("li", { className: "entry" }, make("a", { href: addressOf("subjects", { id }) }, id)));
  const extent = part ? `${count(ids.length)} found` : `${count(ids.length)} of ${count(Math.max(ids.length, totals.subjects))}, the recent ones first`;
  const note = workers > 1 ? `${extent}, among those that this worker holds. A whole id finds anyone` : extent;
  show((ids.length > 0 || !part) && card("recent", part ? "Ids that contain it" : `Some ${words.subject}s`, note, make("ul", { className: "choices columns" }, links)));
}

function summary(found) {
  const facts = [
    words.has_timeline ? counted(found.event_count, "event") : counted(found.basket_count, words.basket),
    found.open_baskets.length > 0 && `${count(found.open_baskets.length)} open`,
    found.sex !== "unknown" && found.sex,
    found.deceased && "deceased",
    found.last_time && `last event ${eventTime(found.last_time)}`,
  ];
  const link = make("a", { href: addressOf("overview", { subject: found.subject }) }, `Try a ${words.cart} for them`);
  return card("subject-summary", found.subject, facts.filter(Boolean).join(" · "), link);
}

const extent = (shown, all) => (shown < all ? `The latest ${count(shown)} of ${count(all)}, newest first` : "Newest first");

function basketsCard({ baskets, open_baskets, basket_count }, link) {
  const listed = (items) => items.map((item, at) => [at > 0 && ", ", link(item)]);
  const rows = [
    ...open_baskets.map((cart) => [["Open", small(cart.basket)], listed(Object.keys(cart.quantities))]),
    ...baskets.toReversed().map((each) => [[eventTime(each.closed ?? each.opened), small(each.basket)], listed(each.items)]),
  ];
  return card("history", "History", extent(baskets.length, basket_count), table(["When", `${words.Item}s`], rows, "Nothing yet", [`${words.Item}s`]));
}

function timelineCard({ timeline, event_count }, link) {
  const rows = timeline.toReversed().map(({ time, item }) => [eventTime(time), link(item)]);
  return card("history", "Timeline", extent(timeline.length, event_count), table(["When", "Event"], rows, "Nothing yet", ["Event"]));
}

// `asks` is the rest of the request. Without it, `instead` is shown.
function questionsFor({ baskets, open_baskets }, link, { totals, data_ends }) {
  const next = { placement: "next", asks: words.has_timeline ? {} : { open_basket: true } };
  if (!words.has_placements) return [next];
  const latest = [...baskets.flatMap(({ items }) => items), ...open_baskets.flatMap((cart) => Object.keys(cart.quantities))].at(-1);
  const aboutLatest = () => (latest ? { asks: { items: [latest] }, about: ["For their latest product, ", link(latest)] } : { instead: quiet("They have no product yet.") });
  const discover = wantsDiscover || totals.placements?.discover ? { asks: {} } : { instead: discoverOffer() };
  const dated = asOf(data_ends);
  return [
    next,
    { placement: "basket", ...dated },
    { placement: "due", ...dated },
    { placement: "discover", ...discover },
    { placement: "together", ...aboutLatest() },
    { placement: "substitutes", ...aboutLatest() },
  ];
}

// The date that was chosen, or else the last of the data: an old export has nothing due today.
function asOf(dataEnds) {
  const dateOf = (time) => new Date(time).toISOString().slice(0, 10);
  const isOld = dataEnds && Date.now() - dataEnds > 2 * DAY_MS;
  const chosen = here().query.get("date");
  const date = /^\d{4}-\d\d-\d\d$/.test(chosen) ? chosen : dateOf(isOld ? dataEnds : Date.now());
  byId("as-of").hidden = false;
  if (document.activeElement !== byId("as-of-date")) byId("as-of-date").value = date;
  if (date === dateOf(Date.now())) return { asks: {}, about: "As of now" };
  return { asks: { time: `${date}T23:59:59Z` }, about: `As of the end of ${date}` };
}

// Asking starts a placement, and this one is dear.
function discoverOffer() {
  const start = () => {
    wantsDiscover = true;
    view.expire();
  };
  const cost = "It has not been scored yet. Once asked for, it learns from every order, which costs about as much as a shadow blend.";
  return [quiet(cost), button(start, { className: "plain" }, "Start it and show the list")];
}

function placementCard({ placement, about, instead }, answer) {
  const arm = answer?.arm && quiet(`In the arm ${answer.arm}`);
  const name = !words.has_placements ? "Likely next" : [PLACEMENTS[placement].title, " ", make("span", { className: "id" }, placement)];
  return card(`preview-${placement}`, name, about, placement === "next" && arm, answer ? preview(answer) : instead);
}

byId("as-of-date").onchange = ({ target }) => {
  amend({ date: target.value });
  view.expire();
};
byId("find-subject").onsubmit = (event) => {
  event.preventDefault();
  const address = addressOf("subjects", { id: byId("subject-search").value.trim() });
  if (address === location.hash) view.expire();
  location.hash = address;
};
