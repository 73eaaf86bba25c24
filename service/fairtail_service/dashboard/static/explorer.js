// A placement's options beside what they do: to one person's list, and to everyone's.

import { get, send } from "./api.js";
import { axisTitle, colour, draw, line } from "./charts.js";
import { byId, el, fill, itemLink, noModel, pill, table, tell } from "./dom.js";
import { change, decimal, percent, whole } from "./format.js";
import * as placement from "./placement.js";

// What each built-in weight vector is meant to raise.
const GAINS = {
  popularity: { key: "apl", name: "Long tail’s share of slots", ticks: ".0%" },
  coverage: { key: "lcc", name: "Long-tail items shown", ticks: ".0%" },
  value: { key: "mean_value", name: "Mean value of an item shown", ticks: "" },
};

const { user, another, stranger, basket } = byId("choices").elements;
let users = [];
let model;

export const pollSeconds = 10;

export function start(refresh) {
  placement.start(refresh);
  byId("choices").addEventListener("change", refresh);
  another.addEventListener("click", () => {
    user.value = users[(users.indexOf(user.value) + 1) % users.length] ?? "";
    refresh();
  });
  stranger.addEventListener("click", () => {
    user.value = basket.value = "";
    refresh();
  });
}

export async function load() {
  const serving = await get("dashboard/serving");
  if (!serving.model_version) return null;
  if (model?.version !== serving.model_version) model = await get(`models/${serving.model_version}`);
  if (!users.length) {
    users = await get("dashboard/users");
    fill(byId("users"), users.map((value) => el("option", { value })));
    user.value ||= users[0] ?? "";
  }
  await placement.load(serving);
  try {
    return await preview({ ...placement.draft });
  } catch (error) {
    if (error.status !== 422) throw error;
    return { refusal: error.message };
  }
}

async function preview(draft) {
  const { tail_share, ...options } = draft;
  const user_id = user.value.trim() ? await get("dashboard/user", { text: user.value }) : null;
  const samples = await send("POST", "dashboard/sample", draft);
  const request = { ...options, user_id, history: placement.lines(basket.value), preview: true, explain: true };
  // Under a tail target, strangers have an alpha of their own.
  const apart = tail_share !== undefined && user_id === null && !request.history.length;
  const alphas = apart ? await send("POST", "dashboard/sample?stranger=true", draft) : samples;
  const lists = await Promise.all(alphas.map(({ alpha }) => send("POST", "recommend", { ...request, alpha })));
  return { lists, samples, draft, unknown: user.value.trim() && user_id === null };
}

export function show(loaded) {
  tell(byId("explorer-empty"), !loaded && noModel());
  byId("exploring").hidden = !loaded;
  if (!loaded) return;
  tell(byId("bad-options"), loaded.refusal);
  byId("previews").hidden = Boolean(loaded.refusal);
  if (loaded.refusal) return;
  const [base, mixed] = loaded.lists;
  tell(byId("unknown-user"), loaded.unknown && "No user has this id, so this is a stranger’s list.");
  fill(byId("base-list"), picks("Relevance alone", base, base));
  fill(byId("mixed-list"), picks(`With alpha ${mixed.alpha}`, mixed, base));
  showSamples(loaded.samples, loaded.draft.tail_share);
  showTradeOff(mixed, loaded.draft.scale !== "raw" && model.report.curves[mixed.weights]);
}

function picks(heading, { items, source }, base) {
  const outside = items.filter((item) => item.segment !== "head").length;
  const popular = source === "popular" ? " This starts from what is popular now." : "";
  const pick = (item, slot) => {
    const before = base.items.findIndex((other) => other.item_id === item.item_id);
    const moved = before === slot ? "" : before < 0 ? "new" : before > slot ? `↑ ${before - slot}` : `↓ ${slot - before}`;
    return el("li", itemLink(item), el("span.moved.muted", moved), pill(item.segment, item.segment));
  };
  return [
    el("h2", heading),
    el("p.muted", items.length ? `${outside} of ${items.length} from outside the head.${popular}` : "No item passes these rules."),
    el("ol.picks", items.map(pick)),
  ];
}

function showSamples(samples, target) {
  const row = (name, key, format) => [name, ...samples.map((sample) => format(sample[key]))];
  const missed = Math.abs(samples[1].tail_share - target) > 0.03;
  fill(byId("sampled"),
    el("p.muted", `Measured now, on the lists of ${whole(samples[0].users)} users.`),
    table(["", ...samples.map(({ alpha }) => `Alpha ${alpha}`)], [
      row("Slots outside the head", "tail_share", percent),
      row("Mean value", "mean_value", decimal),
      row("Different items", "items", whole),
    ]),
    missed && el("p.warn", `No single alpha gives these users ${percent(target)}.`));
}

// The curve bends sharply, so only the points that were measured are quoted.
function showTradeOff({ alpha, weights }, curve) {
  const gain = GAINS[weights];
  const measured = gain !== undefined && curve?.[0]?.ndcg > 0;
  byId("trade-off").hidden = !measured;
  if (!measured) return fill(byId("trade-off-words"), `Model v${model.version} has no measure of accuracy for these weights.`);
  const nearest = [...new Set([curve.findLast((point) => point.alpha <= alpha), curve.find((point) => point.alpha >= alpha)])].filter(Boolean);
  const kept = (point) => point.ndcg / curve[0].ndcg;
  const costs = nearest.map((point) => `${change(kept(point) - 1)} at alpha ${point.alpha}`);
  fill(byId("trade-off-words"), `Accuracy on held-out likes, with no rules: ${costs.join(", and ")}.`);
  const through = (points) => ({
    ...line("", points.map((point) => point[gain.key]), points.map(kept), { color: colour("tail-soft") }),
    text: points.map((point) => `alpha ${point.alpha}`),
    hoverinfo: "text+x+y",
    cliponaxis: false,
  });
  const traces = [
    { ...through(curve), mode: "lines+markers" },
    { ...through(nearest), mode: "markers+text", textposition: ["top right", "bottom left"], textfont: { color: colour("ink") }, marker: { size: 12, color: colour("tail") } },
  ];
  draw(byId("trade-off"), traces, {
    showlegend: false,
    hovermode: "closest",
    xaxis: { title: axisTitle(gain.name), tickformat: gain.ticks },
    yaxis: { title: { ...axisTitle("Accuracy kept"), standoff: 12 }, tickformat: ".0%" },
  });
}
