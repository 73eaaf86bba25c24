// The first page: it polls /metrics/bias.

import { address, choose } from "./address.js";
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
const WINDOWS = ["5m", "1h", "24h", "7d", "30d"];
// The longest window at each step, in seconds, that is finer than a day.
const FINER = [["5m", 5], ["90m", 60], ["3d", 3600]];
const FEWEST_STEPS = 4;

const form = byId("filters");

export const pollSeconds = 3;

export function start(refresh) {
  for (const controls of [form, byId("arms")]) {
    controls.addEventListener("change", () => {
      choose("overview", Object.fromEntries(new FormData(controls)));
      refresh();
    });
  }
}

export async function load() {
  const { choices } = address();
  const filters = Object.fromEntries(Object.keys(FILTERS).map((name) => [name, choices[name] ?? ""]));
  filters.window = WINDOWS.includes(choices.window) ? choices.window : "24h";
  const bias = await get("metrics/bias", filters);
  const [arms, overTime] = await Promise.all([loadArms(bias, filters, choices), zoomedIn(bias, filters)]);
  const cost = measuredCost(arms) ?? estimatedCost(bias, await liveModel());
  return { filters, bias, overTime, arms, cost };
}

export function show({ filters, bias, overTime, arms, cost }) {
  showFilters(filters, bias.labels);
  const measured = bias.lists > 0 && bias.definitions !== null;
  byId("no-wins").hidden = !measured || bias.interactions > 0;
  byId("measured").hidden = !measured;
  tell(byId("nothing"), !measured && (bias.definitions ? noLists(bias.labels) : noModel()));
  if (!measured) return;
  fill(byId("answers"), shareAnswer(bias), trendAnswer(overTime), cost);
  showArms(arms);
  showDetail(bias);
  drawCharts(overTime);
}

/** Minutes of data would be one dot in a long window. This gives the same lists in finer steps. */
async function zoomedIn(bias, filters) {
  const busy = bias.series.filter((step) => step.lists);
  if (!busy.length || busy.length >= FEWEST_STEPS) return bias;
  for (const [window] of FINER.filter(([, seconds]) => seconds < bias.window.step_seconds)) {
    const finer = await get("metrics/bias", { ...filters, window });
    if (finer.lists >= bias.lists) return finer;
  }
  return bias;
}

function showFilters(filters, labels) {
  for (const [name, [all, nameOf]] of Object.entries(FILTERS)) {
    const values = [...labels[name].map(String), filters[name]].filter(Boolean);
    offer(form.elements[name], new Map([["", all], ...values.map((value) => [value, nameOf(value)])]));
  }
  for (const [name, value] of Object.entries(filters)) form.elements[name].value = value;
}

function noLists(labels) {
  if (labels.alpha.length) return [el("h2", "No list matches these filters"), el("p", "Clear one of them, or choose a longer window.")];
  return [
    el("h2", "No lists were served in this window"),
    el("p", "Figures appear within two seconds of a call to ", el("code", "GET /recommend/{user}"),
      ". Until then, try the ", el("a", { href: "#explorer" }, "Explorer"), "."),
  ];
}
