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
  if (text !== asked) {
    input.value = asked = text;
    show(null); // Should this look-up fail, the last one's card must not stand in for it.
  }
  if (!text.trim()) return null;
  const { items, total } = await get("items", { q: text.slice(0, 256), limit: 50 });
  if (!total) return el("p.muted", `No item has the id “${text}”, or those words in its title.`);
  // An id may also be a title, as 300 is, so the other matches stay in sight.
  const exact = total === 1 || [text, text.trim()].includes(items[0].item_id);
  if (!exact) return choices(`Titles with “${text}”`, items, total);
  const others = items.slice(1, 6).filter(({ title }) => title?.toLowerCase().includes(text.trim().toLowerCase()));
  const card = standing(await get(`items/${encodeURIComponent(items[0].item_id)}`));
  return [...card, others.length > 0 && el("div.others", choices(`Titles with “${text}”`, others))];
}

export const show = (content) => tell(byId("item"), content);

function choices(heading, items, total) {
  const choice = (item) => el("li", itemLink(item), el("span.muted", item.item_id));
  const more = total > items.length && el("p.muted", `The best ${items.length} of ${whole(total)}.`);
  return [el("h2", heading), more, el("ol.picks", items.map(choice))];
}

// A weight of one half is the middle of the catalogue.
const push = (weight) => (weight === null ? "–" : weight > 0.55 ? "Up" : weight < 0.45 ? "Down" : "None");

function standing(item) {
  const facts = [item.item_id, ...item.categories, item.value !== null && `value ${decimal(item.value)}`];
  facts.push(...Object.entries(item.attributes).map(([name, text]) => `${name} ${text}`));
  return [
    el("div.card-head",
      el("h2", item.title || item.item_id),
      item.segment && pill(SEGMENTS[item.segment], item.segment),
      item.eligible ? pill("Can be shown", "good") : pill("Cannot be shown", "warn")),
    el("p.muted", facts.filter(Boolean).join(" · ")),
    el("ul.reasons", item.reasons.map((reason) => el("li", reason))),
    item.model_version && el("div.figures",
      figure("Likes", whole(item.likes), `People who like it now. The model was trained on ${whole(item.popularity)}.`),
      figure("Shown", whole(item.impressions), "Lists that held it in the last 30 days."),
      figure("Clicks", whole(item.interactions), `Its fair share would be ${tenths(item.fair_interactions ?? 0)}.`),
      figure("Push", push(item.weight), "Which way a higher alpha moves it, against a middling item.")),
  ];
}
