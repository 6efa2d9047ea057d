// Calls to the server, with the token if it wants one.

import { byId } from "./dom.js";

const TIMEOUT_MS = 5000;
// A placement's first request waits for its counts, and a subject's may be passed to its owner.
export const PATIENT_MS = 30_000;

export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function call(path, body, timeout = TIMEOUT_MS, method = body ? "POST" : "GET") {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, {
    method,
    body: body && JSON.stringify(body),
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    cache: "no-store",
    signal: AbortSignal.timeout(timeout),
  });
  const answer = await response.json();
  if (!response.ok) throw new Refused(response.status, answer.error.message);
  return answer;
}

export const causeOf = (error) => (error.status ? error.message : "The server cannot be reached.");
export const hasToken = () => Boolean(sessionStorage.getItem("token"));

export async function askForToken() {
  const dialog = byId("sign-in");
  if (hasToken()) byId("sign-in-note").textContent = "That token was refused";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  sessionStorage.setItem("token", byId("token").validity.valid ? byId("token").value : "");
  byId("token").value = "";
}

// Asks for a token again, at the same address. The reload leaves nothing that the last one saw.
export function changeToken() {
  sessionStorage.removeItem("token");
  location.reload();
}

// The address may name a subject.
export function signOut() {
  history.replaceState(null, "", "#/");
  changeToken();
}
