// Items, rules and recommended lists, as every page shows them.

import { addressOf } from "./address.js";
import { make, quiet, small, table } from "./dom.js";
import { call, causeOf, PATIENT_MS } from "./server.js";
import { atLeast, count, lift, percent, reason, risk, words } from "./words.js";

// Two items may have one name, so the id is always beside it.
export function named({ item, name }) {
  return name && name !== item ? [name, " ", make("span", { className: "id" }, item)] : [item];
}

export const itemLink = (each) => make("a", { href: addressOf("items", { id: each.item }) }, named(each));

export const RULE_HEADINGS = ["Seen in", "Share", "Lift"];

// What the counts of a rule from one item to another are of.
export function ruleMeaning(from, to) {
  if (words.has_timeline) return `Of the patients at risk after ${from}, how many went on to have ${to}`;
  const had = words.is_directed ? `had ${to} added after it` : `had ${to} too, before it or after`;
  return `Of the ${words.counted}s with ${from}, how many ${had}`;
}

export function ruleCells({ together, support, base_rate, at_least }) {
  return [`${atLeast({ at_least })}${count(together)} of ${count(support)}`, percent(together / support), lift(together / support / base_rate)];
}

export function ruleTable(rules, whenEmpty) {
  const arrow = () => make("span", { className: "arrow" }, " → ");
  const rows = rules.map((rule) => [[itemLink(rule.if), arrow(), itemLink(rule.then)], ...ruleCells(rule)]);
  return table(["Rule", ...RULE_HEADINGS], rows, whenEmpty);
}

export function entry(listed, label) {
  const text = make("span", {}, label, listed.campaign && make("span", { className: "tag" }, listed.campaign), small(reason(listed.because)), small(risk(listed)));
  return [text, make("span", { className: "score" }, listed.score.toFixed(2))];
}

// A failure is an answer too: one with no items, and a `problem`.
export function recommend(question) {
  return call("v1/recommend", question, PATIENT_MS).catch((error) => ({ items: [], problem: causeOf(error) }));
}

export const isUnsettled = (answer) => Boolean(answer.problem || answer.degraded);

export function noteOn(answer, whenEmpty = "Nothing to recommend yet.") {
  if (answer.problem) return answer.problem;
  if (answer.holdout) return `This ${words.subject} is in the holdout, and is shown nothing.`;
  if (answer.degraded) return "This list is provisional: a worker is away, or the counts are still being made.";
  return answer.items.length ? "" : whenEmpty;
}

export function preview(answer) {
  const entries = answer.items.map((listed) => make("li", { className: "entry" }, entry(listed, itemLink(listed))));
  return [make("ol", { className: "choices" }, entries), quiet(noteOn(answer))];
}
