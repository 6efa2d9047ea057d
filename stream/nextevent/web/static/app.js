// Shows the page that the address names, and keeps it in step with the server.
//
// A page has a `title()`, and `show(overview)`, which is called at every poll. It may have
// `open()`, for when the address changes, and `lose()`, for when the server cannot be reached.
// `hasCharts` and `hasAccuracy` bring the choice of span, and the note on how accuracy is measured.

import { amend, here } from "./address.js";
import { byId, setText } from "./dom.js";
import * as campaigns from "./page-campaigns.js";
import * as health from "./page-health.js";
import * as items from "./page-items.js";
import * as models from "./page-models.js";
import * as overview from "./page-overview.js";
import * as risk from "./page-risk.js";
import * as subjects from "./page-subjects.js";
import { askForToken, call, causeOf, hasToken, signOut } from "./server.js";
import { useWords } from "./words.js";

const REFRESH_MS = 2000;
const PAGES = { overview, items, subjects, campaigns, risk, models, health };
const SPANS = ["10m", "6h", "30d"];
let latest;
let wake;

const pageName = () => (Object.hasOwn(PAGES, here().page) ? here().page : "overview");
const page = () => PAGES[pageName()];
// Until one is chosen, the server takes the shortest that has anything to show.
const span = () => SPANS.find((each) => each === here().query.get("span")) ?? "";

function showStatus(status, notice) {
  setText(byId("status"), status);
  byId("status").className = `pill ${notice ? "bad" : "good"}`;
  setText(byId("notice"), notice ?? "");
  byId("notice").hidden = !notice;
  document.body.classList.toggle("stale", status === "Disconnected");
}

function showLatest() {
  const { model, totals } = latest;
  const k = model.has_k ? ` · ${totals.serving ?? `k=${model.k}`}` : "";
  setText(byId("model"), `${model.name}${k} · top ${model.top}`);
  setText(byId("title"), page().title());
  document.title = `${page().title()} · nextevent`;
  byId("empty").hidden = totals.events + totals.rejected > 0;
  byId("caution").hidden = !latest.words.caution;
  byId("campaigns-link").hidden = !model.has_placements;
  byId("risk-link").hidden = !model.horizon;
  document.querySelector(`#span [value="${span() || latest.span}"]`).checked = true;
  page().show(latest);
}

function openPage() {
  for (const name of Object.keys(PAGES)) byId(`${name}-page`).hidden = name !== pageName();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.dataset.page === pageName() ? "page" : null;
  byId("span").hidden = !page().hasCharts;
  byId("method").hidden = !page().hasAccuracy;
  page().open?.();
  if (latest && !document.body.classList.contains("stale")) showLatest();
}

async function refresh() {
  const asked = span();
  let answer;
  try {
    answer = await call(`dashboard/overview?span=${asked}`);
  } catch (error) {
    if (error.status === 401 || error.status === 403 && hasToken()) return askForToken().then(refresh);
    page().lose?.();
    return showStatus("Disconnected", `${causeOf(error)} These are the last figures that it gave. Trying again…`);
  }
  if (asked !== span()) return refresh();
  latest = answer;
  byId("sign-out").hidden = !hasToken();
  useWords(latest.words, latest.model);
  showStatus(latest.problem ? "Degraded" : "Live", latest.problem);
  showLatest();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (dataset.theme = isDark ? "light" : "dark"));
  if (latest && page().hasCharts) showLatest();
}

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
useWords({});
byId("theme").onclick = switchTheme;
byId("sign-out").onclick = signOut;
byId("span").onchange = ({ target }) => {
  amend({ span: target.value });
  wake?.();
};
document.onvisibilitychange = () => wake?.();
window.onhashchange = () => {
  openPage();
  // As after a page load: the keyboard and a screen reader start again from the top.
  byId("title").focus({ preventScroll: true });
  scrollTo(0, 0);
  wake?.();
};
openPage();
for (;;) {
  if (!document.hidden || !latest) await refresh();
  await new Promise((resolve) => setTimeout((wake = resolve), REFRESH_MS));
}
