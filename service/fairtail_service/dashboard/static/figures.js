// The overview's detail: single figures, segments, items and definitions.

import { byId, el, figure, fill, itemLink, pill, table } from "./dom.js";
import { SEGMENTS, decimal, moment, percent, rate, tenths, whole } from "./format.js";

const SPLITS = {
  Catalogue: "catalogue_share",
  Likes: "like_share",
  Impressions: "impression_share",
  Clicks: "interaction_share",
  "Fair share": "fair_share",
};
const NARROWEST_LABELLED = 0.09;

export function showDetail(bias) {
  fill(byId("figures"), figures(bias));
  fill(byId("segments"), segments(bias));
  fill(byId("over-served"), items(bias.over_served));
  fill(byId("under-served"), items(bias.under_served));
  fill(byId("definitions"), definitions(bias));
}

function figures(bias) {
  const di = bias.di === null
    ? `Needs ${whole(bias.interactions_needed)} clicks to tell fair from unfair, and has ${whole(bias.interactions)}.`
    : `How unevenly items get their due. Chance alone would give ${decimal(bias.di_floor)}.`;
  return [
    figure("Lists served", whole(bias.lists), `They held ${whole(bias.impressions)} items. ${percent(bias.fallback_rate)} fell back on bestsellers.`),
    figure("Click-through", rate(bias.ctr), `${whole(bias.interactions)} of those items were clicked.`),
    figure("Revenue", whole(bias.revenue), "Purchases from these lists, or within seven days of a click on one, less refunds."),
    figure("Mean popularity", whole(bias.rp), "The number of people who like the average item shown."),
    figure("Catalogue shown", percent(bias.coverage), "Available items that were in at least one list."),
    figure("Long tail shown", percent(bias.lcc), "Long-tail items that were in at least one list."),
    figure("Concentration (Gini)", decimal(bias.gini), "0 if all items are shown equally, 1 if a few take everything."),
    figure("Unfairness (DI)", decimal(bias.di), di),
  ];
}

function segments(bias) {
  const part = (key, segment) => {
    const share = bias.segments[segment][key] ?? 0;
    const title = `${SEGMENTS[segment]}: ${percent(share)}`;
    const element = el(`span.${segment}`, { title }, share >= NARROWEST_LABELLED && el("span", percent(share)));
    element.style.width = `${(100 * share).toFixed(1)}%`;
    return element;
  };
  const names = Object.keys(SEGMENTS);
  const { head_min_popularity, min_likes } = bias.definitions;
  const head = head_min_popularity ? `The head is the most liked items, with ${whole(head_min_popularity)} likes or more. ` : "";
  return [
    el("p.legend", names.map((segment) => el(`span.${segment}`, SEGMENTS[segment]))),
    el("dl.split", Object.entries(SPLITS).flatMap(([name, key]) =>
      [el("dt", name), el("dd.bar", names.map((segment) => part(key, segment)))])),
    el("p.muted", `${head}The distant tail has fewer than ${min_likes} likes, and the long tail is all that lies between.`),
    bias.definitions.gamma > 1 && el("p.muted.spaced", "The tail can be due more clicks than its share of likes, because " +
      "bestsellers got many of their likes just by being shown more, and the fair share takes that head start away."),
  ];
}

function items(served) {
  if (!served.length) return el("p.muted", "Items appear here once there are clicks.");
  const row = (item) => [
    [itemLink(item), " ", pill(item.segment, item.segment)],
    whole(item.impressions),
    whole(item.interactions),
    tenths(item.fair_interactions),
  ];
  return table(["Item", "Shown", "Clicks", "Due"], served.map(row));
}

function definitions({ window, definitions: { gamma, model_version } }) {
  return `Lists served from ${moment(window.start)} to ${moment(window.end)}. A click is any like that came back with its list’s id. ` +
    `An item’s fair share grows with its current demand to the power of ${decimal(2 - gamma)}, as model v${model_version} measured it.`;
}
