// Calls to the server, with the token if it wants one.

import { byId } from "./dom.js";

const TIMEOUT_MS = 5000;

export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function call(path, body) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const answer = await response.json();
  if (!response.ok) throw new Refused(response.status, answer.error.message);
  return answer;
}

export async function askForToken() {
  const dialog = byId("sign-in");
  if (sessionStorage.getItem("token")) byId("sign-in-note").textContent = "That token was refused";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  sessionStorage.setItem("token", byId("token").validity.valid ? byId("token").value : "");
  byId("token").value = "";
}
