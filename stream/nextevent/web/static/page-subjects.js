// One subject: their history or timeline, and what each placement would show them now.

import { addressOf, here, queryOf } from "./address.js";
import { button, byId, card, make, quiet, small, table } from "./dom.js";
import { isUnsettled, itemLink, preview, recommend } from "./lists.js";
import { call, changeToken, PATIENT_MS } from "./server.js";
import { View } from "./view.js";
import { count, counted, eventTime, PLACEMENTS, words } from "./words.js";

const view = new View("subject-view", load);
let wantsDiscover = false;

export const title = () => `${words.Subject}s`;
export const show = (overview) => view.poll(overview);
export const lose = () => view.reset("Nothing is shown while the server cannot be reached.");

export function open() {
  byId("subject-search").value = here().query.get("id") ?? "";
  view.reset();
}

async function load(show, overview, isFirst) {
  const id = here().query.get("id");
  if (!overview.is_admin) {
    const note = `This token may read the totals and the rules, but no ${words.subject}'s history.`;
    return void show(card("needs-admin", "This page needs the admin token", note, button(changeToken, {}, "Use another token")));
  }
  if (!id) return void show(recentCard(await call("dashboard/subjects")));
  let found;
  try {
    found = await call(`dashboard/subject?${queryOf({ id })}`, null, PATIENT_MS);
  } catch (error) {
    if (error.status !== 404) throw error;
    return void show(card("unknown-subject", `Unknown ${words.subject}`, "Nothing is stored under this id. It was never seen, or was erased or merged."));
  }
  const names = new Map(found.names);
  const link = (item) => itemLink({ item, name: names.get(item) });
  const history = words.has_timeline ? timelineCard(found, link) : basketsCard(found, link);
  const showWith = (previews) => show(summary(found), make("div", { className: "row halves tops" }, make("div", { className: "stack" }, previews), history));
  if (isFirst) showWith(quiet("Asking for the lists…"));
  const questions = questionsFor(found, link, overview);
  const answers = await Promise.all(questions.map(({ placement, asks }) => asks && recommend({ subject: id, placement, ...asks })));
  showWith(questions.map((question, at) => placementCard(question, answers[at])));
  return answers.some((answer) => answer && isUnsettled(answer));
}

function recentCard(ids) {
  const links = ids.map((id) => make("li", { className: "entry" }, make("a", { href: addressOf("subjects", { id }) }, id)));
  const note = ids.length ? "Some that this process has seen lately" : "This process has seen none since it started";
  return card("recent", `Recent ${words.subject}s`, note, make("ul", { className: "choices columns" }, links));
}

function summary(found) {
  const facts = [
    words.has_timeline ? counted(found.event_count, "events") : counted(found.basket_count, words.scored),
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
  return card("history", "History", extent(baskets.length, basket_count), table(["When", "Items"], rows, "Nothing yet", ["Items"]));
}

function timelineCard({ timeline, event_count }, link) {
  const rows = timeline.toReversed().map(({ time, item }) => [eventTime(time), link(item)]);
  return card("history", "Timeline", extent(timeline.length, event_count), table(["When", "Event"], rows, "Nothing yet", ["Event"]));
}

// `asks` is the rest of the request. Without it, `instead` is shown.
function questionsFor({ baskets, open_baskets }, link, { totals }) {
  const next = { placement: "next", asks: words.has_timeline ? {} : { open_basket: true } };
  if (!words.has_placements) return [next];
  const latest = [...baskets.flatMap(({ items }) => items), ...open_baskets.flatMap((cart) => Object.keys(cart.quantities))].at(-1);
  const aboutLatest = () => (latest ? { asks: { items: [latest] }, about: ["For their latest item, ", link(latest)] } : { instead: quiet("They have no item yet.") });
  const discover = wantsDiscover || totals.placements?.discover ? { asks: {} } : { instead: discoverOffer() };
  return [
    next,
    { placement: "basket", asks: {}, about: "As of today" },
    { placement: "due", asks: {}, about: "As of today" },
    { placement: "discover", ...discover },
    { placement: "together", ...aboutLatest() },
    { placement: "substitutes", ...aboutLatest() },
  ];
}

// Asking starts a placement for as long as the process runs, and this one is dear.
function discoverOffer() {
  const start = () => {
    wantsDiscover = true;
    view.expire();
  };
  const cost = "It has not been scored yet. Once asked for, it learns from every basket, which costs about as much as a shadow blend.";
  return [quiet(cost), button(start, { className: "plain" }, "Start it and show the list")];
}

function placementCard({ placement, about, instead }, answer) {
  const arm = answer?.arm && quiet(`In the arm ${answer.arm}`);
  const name = !words.has_placements ? "Likely next" : [PLACEMENTS[placement].title, " ", make("span", { className: "id" }, placement)];
  return card(`preview-${placement}`, name, about, placement === "next" && arm, answer ? preview(answer) : instead);
}

byId("find-subject").onsubmit = (event) => {
  event.preventDefault();
  const address = addressOf("subjects", { id: byId("subject-search").value.trim() });
  if (address === location.hash) view.expire();
  location.hash = address;
};
