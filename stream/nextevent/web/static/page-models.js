// Each model, placement and arm against what it has to beat, with intervals and a verdict.
//
// Every lead is the server's paired one. No figure here is the difference of two totals, which may
// be of different baskets.

import { byId, card, fill, make, quiet, range, row, small, table } from "./dom.js";
import { hasInterval, leadCell, verdict } from "./verdicts.js";
import { capital, count, percent, PLACEMENTS, signed, words } from "./words.js";

const amount = (number) => number.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const withInterval = (scores) => [percent(scores.avg_correct), hasInterval(scores) && small(`${percent(scores.low)} to ${percent(scores.high)}`)];
const day = (time) => new Date(time).toLocaleDateString("en", { dateStyle: "medium" });

// What an earlier release counted has no dates.
function dates({ started, ended }) {
  if (started && ended) return `${day(started)} to ${day(ended)}`;
  return started ? `Since ${day(started)}` : ended && `Until ${day(ended)}`;
}

export const title = () => "Models and experiments";

export const hasAccuracy = true;

export function show({ model, totals }) {
  fill(
    byId("models-page"),
    modelsCard(model, totals),
    totals.experiment && experimentCard("experiment", "Running experiment", totals.experiment),
    !totals.experiment && totals.earlier_experiments && card("no-experiment", "No experiment is running", "Those that have ended are at the foot of this page"),
    words.has_timeline ? calibrationCard(model, totals) : words.has_placements && placementsCard(totals),
    totals.lists && listsCard(totals.lists),
    row(historiesCard(totals), noveltyCard(totals)),
    totals.earlier_periods && periodsCard(totals.earlier_periods),
    totals.earlier_experiments?.map((each, n) => experimentCard(`experiment-${n + 1}`, `Ended experiment ${n + 1}`, each)).reverse(),
  );
}

// Each entry has a label, its scores, its baseline's, and the cells that follow them.
function comparison(heading, entries, more = []) {
  const leads = entries.map(({ scores }) => scores.versus_baseline).filter(hasInterval);
  const reach = Math.max(0.001, ...leads.flatMap(({ low, high }) => [-low, high]));
  const rows = entries.map(({ label, scores, baseline, cells = [] }) => {
    const lead = scores.versus_baseline;
    const paired = lead && lead.baskets !== scores.baskets && small(`${count(lead.baskets)} with the baseline`);
    const picture = hasInterval(lead) && range({ ...lead, value: lead.avg_correct, mark: 0 }, -reach, reach);
    const said = scores === baseline ? "–" : [verdict(lead, scores, baseline), picture];
    return [label, [count(scores.baskets), paired], withInterval(scores), percent(scores.hit_rate), leadCell(lead), said, ...cells];
  });
  return table([heading, `${capital(words.scored)}s`, "Top pick right", "In the list", "Lead in top picks", "Verdict", ...more], rows, "Nothing scored yet");
}

function modelsCard(model, { accuracy, slices = {}, model: serving, earlier_periods }) {
  const hasRivals = Object.keys(accuracy).length > 1;
  const role = (name) => (name === "main" ? "serving" : model.scored.includes(name) ? "scored beside it" : "retired: no longer scored");
  const entries = Object.entries(accuracy).map(([name, scores]) => {
    const lead = scores.versus_main;
    const cells = hasRivals ? [name === "main" ? "–" : [verdict(lead, scores, accuracy.main), lead && make("div", {}, leadCell(lead))]] : [];
    return { label: [name === "main" ? (serving ?? model.name) : name, small(role(name))], scores, baseline: slices.baseline, cells };
  });
  if (slices.baseline) {
    const label = ["baseline", small(words.baseline)];
    entries.push({ label, scores: slices.baseline, baseline: slices.baseline, cells: hasRivals ? ["–"] : [] });
  }
  const since = earlier_periods ? "Since the model last changed" : "Since the start";
  return card("models", "Against the baseline", since, comparison("Model", entries.filter(({ scores }) => scores.steps), hasRivals ? ["Against serving"] : []));
}

function placementsCard({ placements = {} }) {
  const entries = Object.entries(placements).map(([name, { main, baseline }]) => ({
    label: [PLACEMENTS[name].title, " ", make("span", { className: "id" }, name), small(`against ${PLACEMENTS[name].baseline}`)],
    scores: main,
    baseline,
    cells: [percent(baseline.hit_rate)],
  }));
  const content = entries.length
    ? comparison("List", entries, ["In the baseline's list"])
    : quiet("None has been scored. Each starts when it is first asked for, or with --score-placement.");
  const staples = "together and substitutes leave out staples on purpose, so trailing the best-sellers is expected. Judge them by an experiment.";
  return card("placements", "Lists for other pages", "The models above fill the list beside the cart. Each of these has a baseline of its own", content, (placements.together || placements.substitutes) && quiet(staples));
}

function experimentCard(id, heading, experiment) {
  const { control, arms, warning } = experiment;
  const estimate = (each) => (each ? [amount(each.value), hasInterval(each) && small(`${amount(each.low)} to ${amount(each.high)}`)] : "–");
  const measures = [[`${words.Item}s`, "items_per_subject"]];
  if (Object.values(arms).some((arm) => arm.revenue_per_subject?.value)) measures.push(["Revenue", "revenue_per_subject"]);
  const rows = Object.entries(arms).map(([name, arm]) => {
    const against = (measure) => {
      const leads = [[control, arm.versus_control], ["main", arm.versus_main]].filter(([, lead]) => lead);
      if (name === control) return "–";
      if (warning) return "No verdict";
      return leads.length ? leads.map(([other, lead]) => armLead(other, lead[measure])) : verdict();
    };
    const about = [name === control && "the control", arm.model ?? "shown no list", `${percent(arm.share)} of ${words.subject}s`];
    const label = [name, small(about.filter(Boolean).join(" · "))];
    return [label, count(arm.subjects), ...measures.flatMap(([, measure]) => [estimate(arm[measure]), against(measure)])];
  });
  const headings = ["Arm", `${words.Subject}s`, ...measures.flatMap(([name]) => [`${name} each`, `${name}, compared`])];
  const about = "All that each arm bought, from a list or not, less refunds. The 95% intervals hold however often you look";
  const note = [dates(experiment), about].filter(Boolean).join(". ");
  return card(id, heading, note, warning && make("p", { className: "notice" }, warning), table(headings, rows));
}

function armLead(other, lead) {
  const interval = hasInterval(lead) ? ` (${signed(lead.low, 2)} to ${signed(lead.high, 2)})` : "";
  return make("div", {}, `Against ${other}: `, verdict(lead), small(signed(lead.value, 2) + interval));
}

function listsCard(lists) {
  const rows = Object.entries(lists).map(([name, { shown, adds, revenue }]) => [name, count(shown), count(adds), amount(revenue)]);
  const note = "What was added from a list might have been bought anyway. Only an experiment tells";
  return card("lists", "Lists shown", note, table(["List", "Shown", "Adds", "Revenue"], rows));
}

function calibrationCard({ horizon }, { calibration = [] }) {
  const most = Math.max(...calibration.flatMap((band) => [band.predicted, band.observed_high ?? 0]));
  const rows = calibration.map((band) => {
    const { predicted, observed, observed_low: low, observed_high: high } = band;
    let said = predicted > high ? "Predicted too high" : predicted < low ? "Predicted too low" : "Within the interval";
    if (low == null) said = "Too few to tell";
    const picture = low != null && range({ low, value: observed, high, mark: predicted }, 0, most);
    const seen = low == null ? "–" : [percent(observed), small(`${percent(low)} to ${percent(high)}`)];
    return [`${percent(band.risk_from)} to ${percent(band.risk_to)}`, count(band.predictions), percent(predicted), seen, [make("strong", {}, said), picture]];
  });
  const note = horizon && `Of the events listed with each risk, how many came within ${horizon}. The tick is what was predicted, and the bar the 95% interval of what was observed`;
  const none = horizon ? "No prediction has been followed up yet" : "A list has risks only with --horizon";
  return card("calibration", "Predicted against observed risk", note, table(["Risk", "Predictions", "Predicted", "Observed", "Verdict"], rows, none));
}

function sliceTable(heading, entries) {
  const scored = entries.filter(([, scores]) => scores?.steps);
  const rows = scored.map(([name, scores]) => [name, count(scores.steps), withInterval(scores), percent(scores.hit_rate)]);
  return table([heading, `${words.Item}s`, "Top pick right", "In the list"], rows, "Nothing yet. Only what this server scores is divided up here");
}

function historiesCard({ slices = {} }) {
  const histories = Object.entries(slices).filter(([name]) => /^history \d/.test(name));
  const byLength = histories.map(([name, scores]) => [name.slice("history ".length).replace("-", "–"), scores]);
  byLength.sort(([a], [b]) => parseInt(a) - parseInt(b));
  return card("histories", "By length of history", `The serving model, by the ${words.subject}'s earlier ${words.has_timeline ? words.item : words.basket}s`, sliceTable("History", byLength));
}

function noveltyCard({ accuracy, slices = {} }) {
  const both = (kind) => [[kind, slices[kind]], [[kind, small("the baseline")], slices[`baseline ${kind}`]]];
  const entries = words.has_timeline
    ? [["first occurrences", accuracy.main], ...both("after the first moment"), ["recurrences", slices.recurrences]]
    : [...both("repeat"), ...both("new")];
  return card("novelty", `Repeat and new ${words.item}s`, "The serving model, and the baseline", sliceTable("Kind", entries));
}

function periodsCard(periods) {
  const entries = periods.toReversed().filter(({ accuracy }) => accuracy.main).map((each) => ({ label: [each.model, small(dates(each))], scores: each.accuracy.main, baseline: each.slices?.baseline }));
  const note = `Newest first. Each met other ${words.scored}s, so compare their leads and not their rates`;
  return card("periods", "Models that served earlier", note, comparison("Model", entries));
}
