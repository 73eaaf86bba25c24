// One item's standing. The address holds what was asked for, so it can be linked to.

import { get } from "./api.js";
import { byId, el, figure, itemLink, pill, tell } from "./dom.js";
import { SEGMENTS, decimal, tenths, whole } from "./format.js";

const input = byId("look-up").elements.text;
let asked;

export const pollSeconds = 10;

export function start() {
  byId("look-up").addEventListener("submit", () => {
    location.hash = `items/${encodeURIComponent(input.value)}`;
  });
}

export async function load(text) {
  if (text !== asked) input.value = asked = text;
  if (!text) return null;
  const matches = await get("dashboard/items", { text });
  if (matches.length !== 1) return choices(text, matches);
  return standing(await get(`items/${encodeURIComponent(matches[0].item_id)}`));
}

export const show = (content) => tell(byId("item"), content);

function choices(text, matches) {
  if (!matches.length) return el("p.muted", `No item has the id “${text}”, or that in its title.`);
  const choice = (item) => el("li", itemLink(item), el("span.muted", item.item_id));
  return [el("h2", `Titles with “${text}”`), el("ol.picks", matches.map(choice))];
}

function standing(item) {
  const facts = [item.item_id, ...item.categories, item.value !== null && `value ${decimal(item.value)}`];
  const weights = Object.entries(item.weights).map(([name, weight]) => `${name} ${decimal(weight)}`);
  // The service marks names in its sentences with backticks.
  const sentence = (reason) => reason.split("`").map((part, index) => (index % 2 ? el("code", part) : part));
  return [
    el("div.card-head",
      el("h2", item.title || item.item_id),
      item.segment && pill(SEGMENTS[item.segment], item.segment),
      item.eligible ? pill("Can be shown", "good") : pill("Cannot be shown", "warn")),
    el("p.muted", facts.filter(Boolean).join(" · ")),
    el("ul.reasons", item.reasons.map((reason) => el("li", sentence(reason)))),
    item.model_version && el("div.figures",
      figure("Likes", whole(item.popularity), "People who liked it when the model was trained."),
      figure("Shown", whole(item.impressions), "Lists that held it in the last 30 days."),
      figure("Clicks", whole(item.interactions), `Its fair share would be ${tenths(item.fair_interactions ?? 0)}.`),
      figure("Weight", decimal(item.weight), `How hard alpha pushes it, from 0 to 1: ${weights.join(", ")}.`)),
  ];
}
