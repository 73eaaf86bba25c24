// Shows the page that the address names, and keeps it up to date.
//
// A page exports `start(refresh)` to wire its controls, `load(detail)` to fetch, `show(loaded)` to
// draw, and `pollSeconds`.

import { address } from "./address.js";
import { forgetKey, get, hasKey, useKey } from "./api.js";
import { byId, tell } from "./dom.js";
import * as experiments from "./experiments.js";
import * as explorer from "./explorer.js";
import * as items from "./items.js";
import * as models from "./models.js";
import * as overview from "./overview.js";

const PAGES = { overview, experiments, explorer, models, items };
let latestRefresh = 0;
let timer;
let shownAt = null;
let viewChanged = false; // Since the figures on the page were drawn.

function place() {
  const { page, detail } = address();
  return Object.hasOwn(PAGES, page) ? [page, detail] : ["overview", ""];
}

function reveal(shown) {
  for (const id of ["loading", "sign-in", ...Object.keys(PAGES)]) byId(id).hidden = id !== shown;
  byId("sign-out").hidden = shown === "sign-in" || !hasKey();
}

function report(status, tone, problem) {
  Object.assign(byId("status"), { textContent: status, className: `status ${tone}` });
  tell(byId("problem"), problem);
}

async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return;
  const thisRefresh = ++latestRefresh;
  const [name, detail] = place();
  try {
    // A page may have nothing to fetch, and "Live" must still mean that the service has answered.
    const [about, loaded] = await Promise.all([get("dashboard/about"), PAGES[name].load(decodeURIComponent(detail))]);
    if (thisRefresh !== latestRefresh) return;
    reveal(name);
    byId(name).classList.remove("stale", "outdated");
    byId("simulated").hidden = !about.simulated;
    PAGES[name].show(loaded);
    [shownAt, viewChanged] = [new Date().toLocaleTimeString(), false];
    report(`Live at ${shownAt}`, "good");
  } catch (error) {
    if (thisRefresh !== latestRefresh) return;
    if (error.status === 401 || error.status === 403) return askForKey(error);
    byId("loading").hidden = true;
    // Old figures must not stand under new labels.
    byId(name).classList.add(viewChanged ? "outdated" : "stale");
    report(shownAt ? `Stale: last figures at ${shownAt}` : "Not connected", "bad", `${error.message} This page keeps trying.`);
  }
  timer = setTimeout(refresh, 1000 * PAGES[name].pollSeconds);
}

function changeView() {
  viewChanged = true;
  return refresh();
}

function askForKey({ message }) {
  const noneIsSet = message.includes("is not set");
  reveal("sign-in");
  report("Locked", "muted", noneIsSet && message);
  byId("key-refused").hidden = !hasKey() || noneIsSet;
  byId("sign-in").elements.key.select();
}

function navigate() {
  const [name] = place();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  if (byId(name).hidden) reveal("loading");
  changeView();
}

for (const page of Object.values(PAGES)) page.start(changeView);
byId("sign-in").addEventListener("submit", ({ target }) => {
  useKey(target.elements.key.value.trim());
  target.reset();
  refresh();
});
byId("sign-out").addEventListener("click", () => {
  forgetKey();
  location.reload(); // So that no figure stays in the page.
});
addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", refresh);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", refresh);
navigate();
