// Everything that shows the overview: figures, charts and tables.

import { Chart } from "./charts.js";
import { bar, byId, fill, fillTable, make } from "./dom.js";
import { count, percent, points, words } from "./words.js";

const SHADOW_COLORS = ["good", "warm", "rose", "sky"];
const compact = (number) => number.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });
const charts = {
  correct: new Chart("correct-chart", percent, 0.01),
  hits: new Chart("hit-chart", percent, 0.01),
  holdout: new Chart("holdout-chart", percent, 0.01),
  events: new Chart("events-chart", compact),
  latency: new Chart("latency-chart", compact),
  lag: new Chart("lag-chart", compact),
};

function figure(name, value, note, className = "quiet") {
  const parts = [make("dd", { className: "figure" }, value), make("dd", { className }, note)];
  return make("div", {}, make("dt", {}, name), ...parts);
}

function rateFigure(name, key, { accuracy: { main }, slices = {} }) {
  if (!main.steps) return figure(name, "–", "Nothing scored yet");
  if (!slices.baseline) return figure(name, percent(main[key]), `${count(main.steps)} steps`);
  const lead = main[key] - slices.baseline[key];
  return figure(name, percent(main[key]), `${points(lead)} points on the baseline`, `quiet ${Math.abs(lead) < 0.0005 ? "" : lead < 0 ? "bad" : "good"}`);
}

function showFigures({ totals, workers, lag }) {
  const rest = workers ? `${workers} worker${workers > 1 ? "s" : ""}, ${count(lag)} waiting` : `${count(totals.rejected)} rejected`;
  fill(
    byId("figures"),
    rateFigure("AvgCorrect", "avg_correct", totals),
    rateFigure("Hit rate", "hit_rate", totals),
    figure("Events", count(totals.events), rest),
    figure(`${words.Subject}s`, count(totals.subjects), `${count(totals.baskets)} ${words.isTimeline ? "moments" : words.scored} learned`),
  );
}

function showCharts({ series, totals }) {
  const { time } = series;
  const line = (label, color, values, dashed) => ({ label, color, dashed, values: values ?? time.map(() => null) });
  const shadows = Object.keys(totals.accuracy).filter((name) => name !== "main");
  const models = (rates) => [
    line("serving", "accent", rates.main),
    ...shadows.map((name, n) => line(name, SHADOW_COLORS[n % SHADOW_COLORS.length], rates[name])),
    line("frequency baseline", "quiet", rates.baseline, true),
  ];
  charts.correct.draw(time, models(series.avg_correct));
  charts.hits.draw(time, models(series.hit_rate));
  byId("holdout").hidden = !totals.slices?.holdout;
  if (totals.slices?.holdout) {
    const { shown, holdout } = series.avg_correct;
    charts.holdout.draw(time, [line("shown", "accent", shown), line("holdout", "warm", holdout)]);
  }
  charts.events.draw(time, [line("events", "accent", series.events), line("rejects", "bad", series.rejected)]);
  charts.latency.draw(time, [line("median", "accent", series.latency_p50), line("p99", "warm", series.latency_p99)]);
  charts.lag.draw(time, [line("records", "accent", series.lag)]);
}

function accuracyTable(id, heading, entries) {
  const scored = entries.filter(([, scores]) => scores?.steps);
  const best = Math.max(...scored.map(([, scores]) => scores.avg_correct)) || 1;
  const rows = scored.map(([name, { avg_correct, hit_rate, versus_main: lead }]) => {
    const interval = lead && make("small", {}, `${points(lead.low)} to ${points(lead.high)}`);
    return [[name, bar(avg_correct / best)], [percent(avg_correct), interval], percent(hit_rate)];
  });
  fillTable(id, [heading, "AvgCorrect", "Hit rate"], rows, "Nothing scored yet");
}

function showAccuracy({ totals: { accuracy, slices = {} } }) {
  const { main, ...shadows } = accuracy;
  accuracyTable("models", "Model", [["serving", main], ...Object.entries(shadows), ["frequency baseline", slices.baseline]]);
  const histories = Object.entries(slices).filter(([name]) => name.startsWith("history "));
  const byLength = histories.map(([name, scores]) => [name.slice(8).replace("-", "–"), scores]);
  accuracyTable("histories", "History", byLength.sort(([a], [b]) => parseInt(a) - parseInt(b)));
  if (words.isTimeline) return accuracyTable("novelty", "Kind", [["first occurrences", main], ["recurrences", slices.recurrences]]);
  const share = (scores) => (scores ? `, ${Math.round((100 * scores.steps) / ((slices.repeat?.steps ?? 0) + (slices.new?.steps ?? 0)))}% of steps` : "");
  accuracyTable("novelty", "Kind", [[`repeat${share(slices.repeat)}`, slices.repeat], [`new${share(slices.new)}`, slices.new]]);
}

function showRules({ rules }) {
  const rows = rules.map(({ if: left, then, together, support, base_rate }) => [
    [left.name, make("span", { className: "arrow" }, "→"), then.name],
    `${count(together)} of ${count(support)}`,
    percent(together / support),
    `${count(together / support / base_rate)}×`,
  ]);
  fillTable("rules", ["Rule", "Seen in", "Confidence", "Lift"], rows, "No population rules yet");
}

function showRejects({ totals }) {
  const reasons = Object.entries(totals.rejected_by_reason).sort(([, a], [, b]) => b - a);
  const rows = reasons.map(([reason, records]) => [[reason, bar(records / reasons[0][1])], count(records)]);
  fillTable("rejects", ["Reason", "Records"], rows, "Nothing has been rejected");
}

export function showOverview(overview) {
  const { model, totals } = overview;
  const k = model.name === "adjusted-confidence" ? ` · ${totals.serving ?? `k=${model.k}`}` : "";
  byId("model").textContent = `${model.name}${k} · top ${model.top}`;
  byId("empty").hidden = totals.events + totals.rejected > 0;
  byId("caution").hidden = model.profile !== "clinical";
  for (const show of [showFigures, showCharts, showAccuracy, showRules, showRejects]) show(overview);
}
