// Numbers and rules in words, in the terms of the server's profile.

const PROFILES = {
  retail: { subject: "subject", Subject: "Subject", item: "item", cart: "cart", scored: "baskets", own: "your" },
  clinical: { subject: "patient", Subject: "Patient", item: "event", cart: "timeline", scored: "visits", own: "this patient's" },
};

export const words = { ...PROFILES.retail, isTimeline: false };

export function useProfile({ profile, is_timeline }) {
  Object.assign(words, PROFILES[profile], { isTimeline: is_timeline });
  if (is_timeline) words.scored = "events";
  else if (profile === "clinical") words.cart = "visit";
  for (const element of document.querySelectorAll("[data-words]")) {
    element.dataset.words ||= element.textContent;
    const text = element.dataset.words.replace(/\{(\w+)\}/g, (_, name) => words[name]);
    if (element.textContent !== text) element.textContent = text;
  }
}

export const count = (number) => number.toLocaleString("en", { maximumFractionDigits: 1 });
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const points = (share) => `${share < -0.0005 ? "−" : "+"}${Math.abs(100 * share).toFixed(1)}`;

// Two significant digits, so that a rare item's share is not shown as none.
const share = ({ together, support }) => (together / Math.max(1, support)).toLocaleString("en", { style: "percent", maximumSignificantDigits: 2 });
const counted = (number, plural) => `${count(number)} ${number === 1 ? plural.slice(0, -1) : plural}`;

export function reason(because) {
  const { habit, interval, trend, taste } = because;
  if (habit) return habitReason(habit);
  if (interval) return intervalReason(interval);
  if (trend) return `in ${count(trend.together)} of ${count(trend.support)} recent baskets (${share(trend)}), against ${share(because)} usually`;
  if (taste) return `in ${count(taste.together)} of all ${counted(taste.support, "baskets")} with ${taste.name ?? taste.item}, which you bought lately`;
  return ruleReason(because);
}

function habitReason({ together, support }) {
  return support === 1 ? "in your last basket" : `in ${count(together)} of your last ${count(support)} baskets`;
}

function intervalReason({ days, days_since }) {
  const every = Math.round(days) <= 1 ? "day" : counted(Math.round(days), "days");
  const since = days_since < 1 ? "less than a day" : counted(Math.round(days_since), "days");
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
    return `in ${together} of ${support} patients${condition}${baseRate}`;
  }
  const whose = because.source === "personal" ? words.own : "all";
  const baskets = (counts === because ? "" : "earlier ") + words.scored.slice(0, counts.support === 1 ? -1 : undefined);
  return `in ${together} of ${whose} ${support} ${baskets}${condition}`;
}
