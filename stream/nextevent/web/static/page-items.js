// One item: its rules in both directions and, in a shop, its complements and substitutes.

import { addressOf, here, queryOf } from "./address.js";
import { byId, card, make, quiet, row, small, table } from "./dom.js";
import { isUnsettled, itemLink, named, noteOn, recommend, RULE_HEADINGS, ruleCells, ruleMeaning } from "./lists.js";
import { choice, startPicker } from "./picker.js";
import { call } from "./server.js";
import { View } from "./view.js";
import { atLeast, count, counted, percent, words } from "./words.js";

const LISTED = 8;
const view = new View("item-view", load);
const visit = ({ item }) => (location.hash = addressOf("items", { id: item }));

export const title = () => `${words.Item}s`;
export const open = () => view.reset();
export const show = (overview) => view.poll(overview);
export const lose = () => view.expire();

async function load(show, _, isFirst) {
  const id = here().query.get("id");
  if (!id) {
    const { items: popular } = await call("dashboard/items");
    const choices = popular.map((found) => choice(found, () => visit(found)));
    show(card("popular", "The most frequent", !popular.length && "None yet", make("ul", { className: "choices columns" }, choices)));
    return !popular.length;
  }
  let found;
  try {
    found = await call(`dashboard/item?${queryOf({ id })}`);
  } catch (error) {
    if (error.status !== 404) throw error;
    show(card("unknown-item", `Unknown ${words.item}`, error.message));
    return true;
  }
  const rules = [summary(found), ruleCards(found)];
  if (!words.has_placements) return void show(rules);
  if (isFirst) show(rules, quiet("Looking for complements and substitutes…"));
  const [complements, substitutes] = await Promise.all(["together", "substitutes"].map((placement) => related(id, placement)));
  show(rules, row(complementCard(complements), substituteCard(substitutes, found.item)));
  return isUnsettled(complements) || isUnsettled(substitutes);
}

function summary({ item, price, is_unavailable, baskets }) {
  const facts = [
    `In ${atLeast(item)}${count(item.support)} of ${counted(baskets, words.counted)} (${percent(item.support / baskets)})`,
    item.category,
    price != null && `price ${price.toLocaleString("en", { minimumFractionDigits: 2 })}`,
    is_unavailable && "not available",
  ];
  const link = make("a", { href: addressOf("overview", { item: item.item }) }, `Try it in a ${words.cart}`);
  return card("item-summary", named(item), facts.filter(Boolean).join(" · "), link);
}

function ruleCards({ rules_from, rules_to }) {
  const rules = (heading, side, found) => table([heading, ...RULE_HEADINGS], found.map((rule) => [itemLink(rule[side]), ...ruleCells(rule)]), "No rules yet");
  const [from, to] = [ruleMeaning("this", "the other"), ruleMeaning("the other", "this")];
  const cards = row(card("rules-from", "Rules from it", from, rules("Then", "then", rules_from)), card("rules-to", "Rules to it", to, rules("If", "if", rules_to)));
  return [cards, words.has_timeline && quiet("Lift is against all who had the event at any time, so one below 1× does not mean protection.")];
}

// The placement's own list, with how often each of its items was bought with this one.
async function related(id, placement) {
  const answer = await recommend({ placement, items: [id], top: LISTED });
  const others = answer.items.map(({ item }) => item);
  const pairs = others.length ? await call(`dashboard/pairs?${queryOf({ id, with: others })}`) : [];
  return { ...answer, pairs: new Map(pairs.map((rule) => [rule.then.item, rule])) };
}

function relatedTable(answer, whenEmpty, detailOf) {
  const rows = answer.items.map((listed) => {
    const pair = answer.pairs.get(listed.item);
    return [[itemLink(listed), small(detailOf?.(listed))], ...(pair ? ruleCells(pair) : ["Seldom", "–", "–"])];
  });
  return [table(["Product", ...RULE_HEADINGS], rows, noteOn(answer, whenEmpty)), rows.length > 0 && quiet(noteOn(answer))];
}

function complementCard(answer) {
  const note = "Bought with it more than chance explains or, where it has hardly sold, with a product named like it. Each count is of the orders with this that had the other too, before it or after";
  const borrowed = ({ because }) => because.similar && `Goes with ${(because.if_names ?? because.if)[0]}, whose name is similar`;
  return card("complements", "Complements", note, relatedTable(answer, "Nothing goes with it beyond chance yet.", borrowed));
}

function substituteCard(answer, { category }) {
  const note = "Bought instead of it or, where one has hardly sold, named like it. Each count is of the orders with this that had the other too";
  const companion = ({ because }) => (because.similar ? "Its name is similar" : because.if.length > 0 && `Both go with ${(because.if_names ?? because.if)[0]}`);
  const none = category
    ? `None found. Nothing else in ${category} is bought instead of it often enough to tell, or has a name like it.`
    : "None found. Orders alone seldom prove one. Give this product and its like a category, in a catalogue: see --catalogue.";
  return card("substitutes", "Substitutes", note, relatedTable(answer, none, companion));
}

startPicker(byId("find-item"), visit);
