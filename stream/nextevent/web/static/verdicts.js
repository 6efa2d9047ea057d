// What a lead allows one to say, by the same rule as `nextevent report`.

import { make, small } from "./dom.js";
import { points } from "./words.js";

export const FEW = 30;
const COLORS = { ahead: "good", behind: "bad" };

// `cases` is how many baskets or subjects the interval rests on.
export function standing(lead, cases = lead?.baskets) {
  if (!lead || cases < FEW) return "too few to tell";
  if (lead.low > 0) return "ahead";
  return lead.high < 0 ? "behind" : "no clear difference";
}

export function verdict(lead, cases) {
  const said = standing(lead, cases);
  return make("strong", { className: COLORS[said] ?? "" }, said[0].toUpperCase() + said.slice(1));
}

export const leadInterval = (lead) => `${points(lead.low)} to ${points(lead.high)}`;
export const leadCell = (lead) => (lead ? [points(lead.avg_correct), small(leadInterval(lead))] : "–");
