// Whether the pipeline is well: workers, lag, recounts, backups, and what became of unused input.

import { DROPPED, FIELDS, IGNORED, REFUSED, REJECTED } from "./causes.js";
import { Chart } from "./charts.js";
import { byId, card, figure, fill, flag, make, small, table } from "./dom.js";
import { count, counted, localTime, percent, sum } from "./words.js";

const compact = (number) => number.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });
const charts = {
  events: new Chart("events-chart", compact),
  latency: new Chart("latency-chart", compact),
  lag: new Chart("lag-chart", compact),
};

export const title = () => "Health";
export const hasCharts = true;

export function show(overview) {
  const { totals, series, refused_posts } = overview;
  const line = (label, color, values) => ({ label, color, values });
  charts.events.draw(series.time, [line("events", "accent", series.events), line("rejects", "bad", series.rejected)]);
  charts.latency.draw(series.time, [line("median", "accent", series.latency_p50), line("p99", "warm", series.latency_p99)]);
  charts.lag.draw(series.time, [line("records", "accent", series.lag)]);
  showFigures(overview);
  const expired = totals.expired && `Kafka deleted ${counted(totals.expired, "record")} before they were read. Send them again, and raise the topic's retention.`;
  const where = overview.workers ? "nextevent tail rejected shows each one" : "The answer to a post names each one";
  const leftOut = Object.entries(totals.left_out ?? {}).map(([what, events]) => [what, count(events)]);
  fill(
    byId("health-view"),
    expired && make("p", { className: "notice" }, expired),
    partitionsCard(overview),
    card("rejects", "Rejected records", where, causeTable(totals.rejected_by_reason, REJECTED, "Nothing has been rejected", totals.rejected_by_field)),
    card("refused", "Refused posts", "Malformed, too large or not allowed", causeTable(refused_posts, REFUSED, "None")),
    card("ignored", "Ignored events", "Sound, but they changed nothing", causeTable(totals.ignored, IGNORED, "None")),
    leftOut.length > 0 && card("left-out", "Left out of feeds", "The other-events, by kind", table(["Kind", "Count"], leftOut)),
    card("dropped", "Dropped", "Removed from what is stored or counted", causeTable(totals.dropped, DROPPED, "Nothing")),
  );
}

function showFigures({ workers, partitions, lag, backups }) {
  const recounted = sum(partitions.map((each) => each.recounted)) / partitions.length;
  fill(
    byId("health-figures"),
    workers ? figure("Workers", count(workers), counted(partitions.length, "partition")) : figure("Workers", "1", "Embedded, with no broker"),
    figure("Lag", count(lag), "Records waiting to be read"),
    recounted < 1 ? figure("Recount", percent(recounted), "Of the histories read. Lists are served meanwhile") : figure("Recount", "None", "No history is being read again"),
    backupFigure(backups),
  );
}

function backupFigure(backups) {
  const name = "Last backup";
  if (!backups) return figure(name, "Unknown", ["Name the folder of your backups with ", flag("--backup-folder")]);
  if (backups.problem) return figure(name, "Unknown", make("span", { className: "bad" }, backups.problem));
  if (!backups.newest) return figure(name, "None", make("span", { className: "bad" }, "Make one in ", flag("--backup-folder"), ", with nextevent backup"));
  const { time, size } = backups.newest;
  const hours = Math.floor((Date.now() / 1000 - time) / 3600);
  const age = hours < 1 ? "Within the hour" : `${hours < 48 ? counted(hours, "hour") : counted(Math.floor(hours / 24), "day")} ago`;
  return figure(name, age, localTime(time), `${backups.newest.name}, ${size < 1e6 ? `${count(size / 1e3)} kB` : `${count(size / 1e6)} MB`}`);
}

function partitionsCard({ partitions }) {
  const rows = partitions.map((each) => [
    `${each.partition}`,
    each.owner || "this server",
    count(each.events),
    count(each.lag),
    each.recounted < 1 ? percent(each.recounted) : "–",
    localTime(each.reported),
  ]);
  const headings = ["Partition", "Worker", "Events", "Lag", "Recount", "Last report"];
  return card("partitions", "Partitions", "Each reports only when it has news", table(headings, rows, "None has reported yet", ["Worker"]));
}

// A reason whose fields are known has a row for each of them, with a cure of its own.
function causeTable(counts, causes, whenEmpty, byField = {}) {
  const rows = Object.entries(counts).flatMap(([code, times]) => {
    const [meaning, cure] = causes[code] ?? ["–", "–"];
    const fields = byField[code] ?? {};
    const named = Object.entries(fields).map(([field, n]) => ({ code, field, times: n, meaning, cure: FIELDS[field] ?? cure }));
    return [...named, { code, times: times - sum(fields), meaning, cure }];
  });
  const cells = rows
    .filter(({ times }) => times > 0)
    .sort((a, b) => b.times - a.times)
    .map(({ code, field, times, meaning, cure }) => [[make("code", {}, code), small(field && `in the field ${field}`)], count(times), meaning, cure]);
  return table(["Reason", "Count", "Meaning", "Cure"], cells, whenEmpty, ["Meaning", "Cure"]);
}
