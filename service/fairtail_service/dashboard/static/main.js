// Shows the page that the address names, and keeps it up to date.
//
// A page exports `start(refresh)` to wire its controls, `load(detail)` to fetch, `show(loaded)` to
// draw, and `pollSeconds`.

import { hasKey, useKey } from "./api.js";
import { byId, tell } from "./dom.js";
import * as explorer from "./explorer.js";
import * as items from "./items.js";
import * as models from "./models.js";
import * as overview from "./overview.js";

const PAGES = { overview, explorer, models, items };
let latestRefresh = 0;
let timer;

function address() {
  const [name, detail = ""] = location.hash.slice(1).split("/");
  return Object.hasOwn(PAGES, name) ? [name, detail] : ["overview", ""];
}

function reveal(shown) {
  for (const id of ["loading", "sign-in", ...Object.keys(PAGES)]) byId(id).hidden = id !== shown;
}

function report(status, tone, problem) {
  Object.assign(byId("status"), { textContent: status, className: `status ${tone}` });
  tell(byId("problem"), problem);
}

async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return;
  const thisRefresh = ++latestRefresh;
  const [name, detail] = address();
  try {
    const loaded = await PAGES[name].load(decodeURIComponent(detail));
    if (thisRefresh !== latestRefresh) return;
    reveal(name);
    PAGES[name].show(loaded);
    report(`Live at ${new Date().toLocaleTimeString()}`, "good");
  } catch (error) {
    if (thisRefresh !== latestRefresh) return;
    if (error.status === 401 || error.status === 403) return askForKey();
    byId("loading").hidden = true;
    report("Not up to date", "bad", `${error.message} This page keeps trying.`);
  }
  timer = setTimeout(refresh, 1000 * PAGES[name].pollSeconds);
}

function askForKey() {
  reveal("sign-in");
  report("Locked", "muted");
  byId("key-refused").hidden = !hasKey();
  byId("sign-in").elements.key.select();
}

function navigate() {
  const [name] = address();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  if (byId(name).hidden) reveal("loading");
  refresh();
}

for (const page of Object.values(PAGES)) page.start(refresh);
byId("sign-in").addEventListener("submit", ({ target }) => {
  useKey(target.elements.key.value.trim());
  refresh();
});
addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", refresh);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", refresh);
navigate();
