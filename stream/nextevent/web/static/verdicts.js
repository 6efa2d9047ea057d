// What a lead allows one to say, by the same rule as `nextevent report`.

import { make, small } from "./dom.js";
import { points } from "./words.js";

const COLORS = { Ahead: "good", Behind: "bad" };

// The server gives no interval where the subjects are too few.
export const hasInterval = (figure) => figure?.low != null;

// A lead in top picks is no clear win if the list as a whole does worse. So give the `own` scores
// and the `other`'s, where they stand side by side.
function standing(lead, own, other) {
  if (!hasInterval(lead)) return "Too few to tell";
  if (lead.low > 0) return own?.hit_rate < other?.hit_rate ? "Top pick only" : "Ahead";
  return lead.high < 0 ? "Behind" : "No clear difference";
}

export function verdict(lead, own, other) {
  const said = standing(lead, own, other);
  return make("strong", { className: COLORS[said] ?? "" }, said);
}

export const leadInterval = (lead) => hasInterval(lead) && `${points(lead.low)} to ${points(lead.high)}`;
export const leadCell = (lead) => (lead ? [points(lead.avg_correct), small(leadInterval(lead))] : "–");
