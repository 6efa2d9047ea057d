// Numbers, times and rules in words, in the terms of the server's domain.

import { setText } from "./dom.js";

export const PLACEMENTS = {
  next: { title: "Next in the cart" },
  basket: { title: "Their next order", baseline: "what they buy most, then best-sellers" },
  due: { title: "Due again", baseline: "what they buy most" },
  discover: { title: "New to them", baseline: "the best-sellers that are new to them" },
  together: { title: "Goes with it", baseline: "best-sellers" },
  substitutes: { title: "Instead of it", baseline: "best-sellers" },
};

// Until the server has answered. `Words` in core/presentation.py says what each means.
export const words = { subject: "customer", item: "product", basket: "order", cart: "cart", scored: "order", counted: "order", own: "your" };
export const capital = (word) => word[0].toUpperCase() + word.slice(1);

export function useWords(given, { horizon, has_placements, is_directed } = {}) {
  const { subject, item } = Object.assign(words, given, { horizon, has_placements, is_directed });
  Object.assign(words, { Subject: capital(subject), Item: capital(item), "an item": `${/^[aeiou]/.test(item) ? "an" : "a"} ${item}` });
  for (const element of document.querySelectorAll("[data-words]")) {
    element.dataset.words ||= element.textContent;
    setText(element, element.dataset.words.replace(/\{([\w ]+)\}/g, (_, name) => words[name]));
  }
}

export const sum = (numbers) => Object.values(numbers).reduce((a, b) => a + b, 0);
export const count = (number) => number.toLocaleString("en", { maximumFractionDigits: 1 });
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const lift = (ratio) => `${ratio.toLocaleString("en", { maximumFractionDigits: ratio < 10 ? 2 : 0 })}×`;

// Rounding must not make never or always of what is neither.
export function percent(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return share >= 0.9995 && share < 1 ? ">99.9%" : `${(100 * share).toFixed(1)}%`;
}

// With more digits where fewer would show it as 0, since its sign may decide a verdict.
export function signed(number, digits) {
  const rounded = Number(number.toFixed(digits));
  if (number && !rounded && digits < 8) return signed(number, digits + 1);
  return `${rounded < 0 ? "−" : "+"}${Math.abs(rounded).toFixed(digits)}`;
}

export const points = (share) => signed(100 * share, 1);

const DATE_AND_TIME = { year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23", timeZoneName: "short" };
export const localTime = (seconds) => new Date(1000 * seconds).toLocaleString("en", { ...DATE_AND_TIME, second: "2-digit" });

// In UTC, as it is stored: a date with no time would be the day before in a zone to the west.
export function eventTime(time) {
  return time ? `${time.slice(0, 10)} ${time.slice(11, 16)} UTC`.replace(" 00:00 UTC", "") : "Undated";
}

// Two significant digits, so that a rare item's share is not shown as none.
const share = ({ together, support }) => (together / Math.max(1, support)).toLocaleString("en", { style: "percent", maximumSignificantDigits: 2 });

export function risk({ risk, risk_low, risk_high, basis }) {
  if (risk_low == null) return false;
  const limits = `${percent(risk_low)} to ${percent(risk_high)}`;
  const figure = risk == null ? `${limits} within ${words.horizon}` : `${percent(risk)} within ${words.horizon} (${limits})`;
  return `${basis === "cohort" ? "the cohort's average " : ""}risk ${figure}`;
}

// Where the exact count would tell of too few patients, the server gives a bound.
export const atLeast = ({ at_least }) => (at_least ? "at least " : "");

export function reason(because) {
  const { habit, interval, trend, taste, viewed, similar, alongside } = because;
  if (alongside) return `in ${atLeast(because)}${count(alongside.together)} of ${counted(alongside.support, "patient")} with ${alongside.name ?? alongside.item}, before it or after`;
  if (habit) return habitReason(habit);
  if (interval) return intervalReason(interval);
  if (trend) return `in ${count(trend.together)} of ${count(trend.support)} recent orders (${share(trend)}), against ${share(because)} usually`;
  if (taste) return `in ${count(taste.together)} of all ${counted(taste.support, "order")} with ${taste.name ?? taste.item}, which you bought lately`;
  if (viewed) return `in ${count(viewed.together)} of ${counted(viewed.support, "order")} after a look at ${viewed.name ?? viewed.item}, which you looked at lately`;
  if (similar) return because.if.length ? `${ruleReason(because)}, whose name is like ${similar.name}` : `its name is like ${similar.name}`;
  return ruleReason(because);
}

function habitReason({ together, support }) {
  return support === 1 ? "in your last order" : `in ${count(together)} of your last ${count(support)} orders`;
}

function intervalReason({ days, days_since }) {
  const every = Math.round(days) <= 1 ? "day" : counted(Math.round(days), "day");
  const since = days_since < 1 ? "less than a day" : counted(Math.round(days_since), "day");
  return `you buy it about every ${every}, and last did ${since} ago`;
}

function ruleReason(because) {
  const present = (because.if_names ?? because.if).join(" and ");
  const absent = (because.unless ?? []).map((name) => name.replace(/^category:/, "")).join(" or ");
  const condition = (present && ` with ${present}${because.within ? `, within ${because.within} places of it` : ""}`) + (absent && ` without ${absent}`);
  const counts = because.other && !because.together ? because.other : because;
  const [together, support] = [count(counts.together), count(counts.support)];
  if (because.base_rate != null) {
    const baseRate = present && `, against ${percent(because.base_rate)} of all`;
    return `in ${atLeast(because)}${together} of ${support} patients${condition}${baseRate}`;
  }
  const whose = because.source === "personal" ? words.own : "all";
  const baskets = (counts === because ? "" : "earlier ") + words.basket + (counts.support === 1 ? "" : "s");
  return `in ${together} of ${whose} ${support} ${baskets}${condition}`;
}
