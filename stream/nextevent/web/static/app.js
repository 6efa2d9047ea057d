// Keeps the page in step with the server.

import { refreshCart, startCart } from "./cart.js";
import { byId } from "./dom.js";
import { showOverview } from "./panels.js";
import { askForToken, call } from "./server.js";
import { useProfile } from "./words.js";

const REFRESH_MS = 2000;
let latest;
let wake;

function showStatus(status, notice) {
  if (byId("status").textContent !== status) byId("status").textContent = status;
  byId("status").className = `pill ${notice ? "bad" : "good"}`;
  if (byId("notice").textContent !== (notice ?? "")) byId("notice").textContent = notice ?? "";
  byId("notice").hidden = !notice;
  document.body.classList.toggle("stale", status === "Disconnected");
}

async function refresh() {
  const span = document.querySelector("#span :checked").value;
  try {
    latest = await call(`dashboard/overview?span=${span}`);
  } catch (error) {
    if (error.status === 401) return askForToken().then(refresh);
    const cause = error.status ? error.message : "The server cannot be reached.";
    return showStatus("Disconnected", `${cause} These are the last figures that it gave. Trying again…`);
  }
  useProfile(latest.model);
  showStatus(latest.problem ? "Degraded" : "Live", latest.problem);
  showOverview(latest);
  refreshCart();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (dataset.theme = isDark ? "light" : "dark"));
  if (latest) showOverview(latest);
}

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
useProfile({ profile: "retail" });
startCart();
byId("theme").onclick = switchTheme;
byId("span").onchange = document.onvisibilitychange = () => wake?.();
for (;;) {
  if (!document.hidden || !latest) await refresh();
  await new Promise((resolve) => setTimeout((wake = resolve), REFRESH_MS));
}
