// The first page: the headline figures, accuracy over time, a cart to try and the strongest rules.

import { loseCart, openCart, pollCart } from "./cart.js";
import { Chart } from "./charts.js";
import { byId, figure, fill, make, setText } from "./dom.js";
import { ruleMeaning, ruleTable } from "./lists.js";
import { hasInterval, leadInterval, verdict } from "./verdicts.js";
import { count, counted, percent, points, sum, words } from "./words.js";

const SHADOW_COLORS = ["good", "warm", "rose", "sky"];
const charts = {
  avg_correct: new Chart("correct-chart", percent, 0.01),
  hit_rate: new Chart("hit-chart", percent, 0.01),
};
const holdoutChart = new Chart("holdout-chart", percent, 0.01);

export const title = () => "Overview";
export const hasCharts = true;
export const hasAccuracy = true;
export { openCart as open, loseCart as lose };

// The baseline's own total may be of other baskets, so a lead is only ever the paired one.
function leadNotes({ versus_baseline: lead }) {
  if (!lead) return [`No ${words.scored}s yet to compare with the baseline`];
  const interval = hasInterval(lead) ? ` (${leadInterval(lead)})` : "";
  const size = `${points(lead.avg_correct)} points${interval} on ${counted(lead.baskets, words.scored)}`;
  return [["Against the baseline: ", verdict(lead)], size, `The baseline lists ${words.baseline}`];
}

function showFigures({ totals, refused_posts }) {
  const { main } = totals.accuracy;
  const since = totals.earlier_periods && "Since the model last changed";
  const unused = [`${count(totals.rejected)} rejected`, `${count(sum(totals.ignored))} ignored`, counted(sum(refused_posts), "refused post")];
  fill(
    byId("figures"),
    main.steps ? figure("Top pick right", percent(main.avg_correct), ...leadNotes(main)) : figure("Top pick right", "–", "Nothing scored yet", since),
    main.steps ? figure("In the list", percent(main.hit_rate), `Of the ${counted(main.steps, words.item)} that came`, since) : figure("In the list", "–", "Nothing scored yet"),
    figure("Events", count(totals.events), make("a", { href: "#/health" }, unused.join(", "))),
    figure(`${words.Subject}s`, count(totals.subjects), `${counted(totals.baskets, words.basket)} learned`),
  );
}

function showCharts({ model, series, totals }) {
  const { time } = series;
  const line = (label, color, values, look) => ({ label, color, values: values ?? time.map(() => null), ...look });
  const shadows = model.scored.filter((name) => name !== "main");
  for (const [rate, chart] of Object.entries(charts)) {
    chart.draw(time, [
      line("serving", "accent", series[rate].main),
      ...shadows.map((name, n) => line(name, SHADOW_COLORS[n % SHADOW_COLORS.length], series[rate][name])),
      line("baseline", "quiet", series[rate].baseline, { dash: [5, 4] }),
      ...series.retired.map((each) => line(each.model, "faint", each[rate], { isRetired: true })),
    ]);
  }
  const hasHoldout = Boolean(totals.experiment?.arms.holdout && totals.slices?.holdout);
  byId("holdout").hidden = !hasHoldout;
  if (hasHoldout) {
    const { shown, holdout } = series.avg_correct;
    holdoutChart.draw(time, [line("shown", "accent", shown), line("holdout", "warm", holdout)]);
  }
}

export function show(overview) {
  showFigures(overview);
  showCharts(overview);
  setText(byId("rules-note"), `${ruleMeaning("the first", "the second")}. A lift of 1× is what chance would give`);
  fill(byId("rules"), ruleTable(overview.rules, "No rules yet"));
  pollCart(overview);
}
