// Who is most at risk of one outcome, in a location or among some patients.
//
// Each ranking reads patients' records and is audited, so it follows events only once a minute.

import { addressOf, here } from "./address.js";
import { byId, card, make, quiet, small, table } from "./dom.js";
import { startPicker } from "./picker.js";
import { call, PATIENT_MS } from "./server.js";
import { View } from "./view.js";
import { count, counted, eventTime, percent, sum } from "./words.js";

const SHOWN = 200;
const WITHOUT_FIGURE = { had: "Has had it", dead: "Has died", "too-few": "No figure", "unknown-subject": "Unknown patient" };
const view = new View("risk-view", load, 60);

export const title = () => "Patients at risk";
export const show = (overview) => view.poll(overview);
export const lose = () => view.reset("Nothing is shown while the server cannot be reached.");

export function open() {
  byId("ward-search").value = here().query.get("location") ?? "";
  byId("ward-patients").value = here().query.get("ids") ?? "";
  view.reset();
}

async function load(show) {
  const { outcome, name, location, ids } = Object.fromEntries(here().query);
  if (!outcome) return void show(quiet("Choose an outcome, and then say whom to rank."));
  if (!location && !ids) return void show(quiet(`Now say whom to rank by their risk of ${name ?? outcome}.`));
  const among = ids ? { subjects: ids.split(",").map((id) => id.trim()).filter(Boolean) } : { location };
  const { patients, statuses } = await call("v1/at-risk", { outcome, top: SHOWN, ...among }, PATIENT_MS);
  if (!patients.length) return void show(quiet("Give at least one patient's id."));
  const all = sum(statuses);
  const whom = `${all > patients.length ? `The first ${count(patients.length)} of ` : ""}${counted(all, "patient")}${ids ? "" : ` in ${location}`}`;
  const asOf = patients.find((each) => each.as_of)?.as_of;
  const note = [whom, asOf && `as of ${eventTime(asOf)}`].filter(Boolean).join(", ");
  const rows = patients.map((each) => [make("a", { href: addressOf("subjects", { id: each.subject }) }, each.subject), figure(each), each.reason]);
  show(card("at-risk", `Risk of ${patients[0].name} within ${patients[0].horizon}`, note, table(["Patient", "Risk", "Why"], rows, "", ["Why"])));
}

function figure({ status, risk, risk_low, risk_high }) {
  if (status in WITHOUT_FIGURE) return WITHOUT_FIGURE[status];
  const limits = `${percent(risk_low)} to ${percent(risk_high)}`;
  return status === "range" ? [make("strong", {}, limits), small("a range")] : [make("strong", {}, percent(risk)), small(`95% interval ${limits}`)];
}

function ask(chosen) {
  const { outcome, name } = { ...Object.fromEntries(here().query), ...chosen };
  const address = addressOf("risk", { outcome, name, location: byId("ward-search").value.trim(), ids: byId("ward-patients").value.trim() });
  if (address === location.hash) view.reset();
  location.hash = address;
}

startPicker(byId("find-outcome"), ({ item, name }) => ask({ outcome: item, name }));
byId("choose-death").onclick = () => ask({ outcome: "death", name: "death" });
byId("ward-search").oninput = () => (byId("ward-patients").value = "");
byId("ward-patients").oninput = () => (byId("ward-search").value = "");
byId("find-ward").onsubmit = (event) => {
  event.preventDefault();
  ask({});
};
