// The first page: it polls /metrics/bias.

import { estimatedCost, measuredCost, shareAnswer, trendAnswer } from "./answers.js";
import { get, liveModel } from "./api.js";
import { loadArms, showArms } from "./compare.js";
import { byId, el, fill, noModel, offer, tell } from "./dom.js";
import { showDetail } from "./figures.js";
import { drawCharts } from "./trends.js";

const FILTERS = {
  tag: ["All tags", (tag) => tag],
  alpha: ["All alphas", (alpha) => `alpha ${alpha}`],
  weights: ["All weights", (name) => `${name} weights`],
  model_version: ["All models", (version) => `Model v${version}`],
};
// A service that has just started would show as one dot, so the page opens on a window that it fills.
const SHORTER = { "24h": { window: "1h", minutes: 60 }, "1h": { window: "5m", minutes: 5 } };

const form = byId("filters");
let windowSettled = false;

export const pollSeconds = 3;

export function start(refresh) {
  form.addEventListener("change", () => {
    windowSettled = true;
    refresh();
  });
  byId("arms").addEventListener("change", refresh);
}

export async function load() {
  const filters = Object.fromEntries(new FormData(form));
  const bias = await get("metrics/bias", filters);
  const shorter = SHORTER[filters.window];
  if (!windowSettled && shorter && fitsIn(shorter.minutes, bias)) {
    form.elements.window.value = shorter.window;
    return load();
  }
  windowSettled ||= bias.lists > 0;
  const arms = await loadArms(bias.labels, filters);
  const cost = measuredCost(arms) ?? estimatedCost(bias, await liveModel());
  return { bias, arms, cost };
}

export function show({ bias, arms, cost }) {
  offerFilters(bias.labels);
  const measured = bias.lists > 0 && bias.definitions !== null;
  byId("simulated").hidden = !bias.labels.tag.some((tag) => tag.startsWith("simulated"));
  byId("no-wins").hidden = !measured || bias.interactions > 0;
  byId("measured").hidden = !measured;
  tell(byId("nothing"), !measured && (bias.definitions ? noLists(bias.labels) : noModel()));
  if (!measured) return;
  fill(byId("answers"), shareAnswer(bias), trendAnswer(bias), cost);
  showArms(arms);
  showDetail(bias);
  drawCharts(bias);
}

function fitsIn(minutes, { series, window }) {
  const first = series.find((step) => step.lists);
  return first !== undefined && new Date(window.end) - new Date(first.start) <= minutes * 60_000;
}

function offerFilters(labels) {
  for (const [name, [all, nameOf]] of Object.entries(FILTERS)) {
    const select = form.elements[name];
    const values = [...labels[name].map(String), select.value].filter(Boolean);
    offer(select, new Map([["", all], ...values.map((value) => [value, nameOf(value)])]));
  }
}

function noLists(labels) {
  if (labels.alpha.length) return [el("h2", "No list matches these filters"), el("p", "Clear one of them, or choose a longer window.")];
  return [
    el("h2", "No lists were served in this window"),
    el("p", "Figures appear within two seconds of a call to ", el("code", "GET /recommend/{user}"),
      ". Until then, try the ", el("a", { href: "#explorer" }, "Explorer"), "."),
  ];
}
