// One person's list beside the same at alpha 0, and where that alpha lies on the model's curve.

import { get, liveModel, send } from "./api.js";
import { axisTitle, colour, draw, line } from "./charts.js";
import { byId, el, fill, itemLink, noModel, offer, pill, tell } from "./dom.js";
import { change, decimal, percent } from "./format.js";
import { pointAt } from "./maths.js";

// What each built-in weight vector is meant to raise.
const GAINS = {
  popularity: { key: "apl", name: "Long tail’s share of slots", format: percent, ticks: ".0%" },
  coverage: { key: "lcc", name: "Long-tail items shown", format: percent, ticks: ".0%" },
  value: { key: "mean_value", name: "Mean value of an item shown", format: decimal, ticks: "" },
};

const { user, another, weights, alpha, shown } = byId("choices").elements;
let users = [];
let model;

export const pollSeconds = 10;

export function start(refresh) {
  shown.value = alpha.value;
  alpha.addEventListener("input", () => {
    shown.value = alpha.value;
    refresh();
  });
  user.addEventListener("change", refresh);
  weights.addEventListener("change", refresh);
  another.addEventListener("click", () => {
    user.value = users[(users.indexOf(user.value) + 1) % users.length] ?? "";
    refresh();
  });
}

export async function load() {
  model ??= await liveModel();
  if (!model) return null;
  if (!users.length) {
    users = await get("dashboard/users");
    fill(byId("users"), users.map((value) => el("option", { value })));
    user.value ||= users[0] ?? "";
  }
  offer(weights, new Map((await get("weights")).map(({ name }) => [name, name])));
  const request = { user_id: user.value.trim() ? user.value : null, weights: weights.value, preview: true, explain: true };
  const lists = await Promise.all([0, alpha.valueAsNumber].map((alpha) => send("POST", "recommend", { ...request, alpha })));
  if (model.version !== lists[1].model_version) model = await get(`models/${lists[1].model_version}`);
  return lists;
}

export function show(lists) {
  tell(byId("explorer-empty"), !lists && noModel());
  byId("exploring").hidden = !lists;
  if (!lists) return;
  const [base, mixed] = lists;
  fill(byId("base-list"), picks("Relevance alone", base, base));
  fill(byId("mixed-list"), picks(`With alpha ${mixed.alpha}`, mixed, base));
  showTradeOff(mixed);
}

function picks(heading, { items, source }, base) {
  const outside = items.filter((item) => item.segment !== "head").length;
  const stranger = source === "popular" ? " We know no like of this user’s, so this starts from the bestsellers." : "";
  const pick = (item, slot) => {
    const before = base.items.findIndex((other) => other.item_id === item.item_id);
    const moved = before === slot ? "" : before < 0 ? "new" : before > slot ? `↑ ${before - slot}` : `↓ ${slot - before}`;
    return el("li", itemLink(item), el("span.moved.muted", moved), pill(item.segment, item.segment));
  };
  return [
    el("h2", heading),
    el("p.muted", `${outside} of ${items.length} from outside the head.${stranger}`),
    el("ol.picks", items.map(pick)),
  ];
}

function showTradeOff(list) {
  const [curve, gain] = [model.report.curves[list.weights], GAINS[list.weights]];
  const measured = gain !== undefined && curve?.[0].ndcg > 0;
  byId("trade-off").hidden = !measured;
  if (!measured) return fill(byId("trade-off-words"), `Model v${model.version} has no curve for these weights.`);
  const [base, here] = [curve[0], pointAt(curve, list.alpha)];
  const kept = (point) => point.ndcg / base.ndcg;
  fill(byId("trade-off-words"),
    `${gain.name}: ${gain.format(here[gain.key])}, from ${gain.format(base[gain.key])}. Accuracy on held-out likes: ${change(kept(here) - 1)}.`);
  const through = (points) => ({
    ...line("", points.map((point) => point[gain.key]), points.map(kept), { color: colour("tail-soft") }),
    text: points.map((point) => `alpha ${+point.alpha.toFixed(2)}`),
    hoverinfo: "text+x+y",
    cliponaxis: false,
  });
  const traces = [
    { ...through(curve), mode: "lines+markers" },
    { ...through([here]), mode: "markers+text", textposition: "top right", textfont: { color: colour("ink") }, marker: { size: 14, color: colour("tail") } },
  ];
  draw(byId("trade-off"), traces, {
    showlegend: false,
    hovermode: "closest",
    xaxis: { title: axisTitle(gain.name), tickformat: gain.ticks },
    yaxis: { title: axisTitle("Accuracy kept"), tickformat: ".0%" },
  });
}
