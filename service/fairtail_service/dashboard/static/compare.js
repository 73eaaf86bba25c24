// Two tags, or two alphas of one tag, side by side.
//
// A side is written `tag@alpha`. With no alpha it is all that tag's lists, and with no tag it is the
// lists that had none. So no side pools two placements.

import { get } from "./api.js";
import { byId, el, fill, offer, table } from "./dom.js";
import { decimal, percent, points, rate, whole } from "./format.js";
import { usual } from "./maths.js";
import { changeCell } from "./verdicts.js";

const BASELINE_TAG = /(^|[-_])(control|baseline|old)($|[-_])/i;
const TESTED = [
  ["Click-through", "ctr", rate],
  ["Revenue per list", "revenue_per_list", decimal],
  ["Slots outside the head", "tail_share", percent],
];

const selects = byId("arms").elements;
const sideOf = (tag, alpha = "") => `${tag ?? ""}@${alpha}`;

function nameOf(side) {
  const [tag, alpha] = side.split("@");
  return [tag, alpha && `alpha ${alpha}`].filter(Boolean).join(" at ") || "untagged lists";
}

/** The sides that the filtered lists offer, and the figures of the chosen two. */
export async function loadArms({ settings }, filters, choices) {
  const byTag = [...Map.groupBy(settings, ({ tag }) => tag).values()];
  const offered = byTag.flatMap((its) => {
    const alphas = [...new Set(its.map(({ alpha }) => alpha))].sort();
    return ["", ...(alphas.length > 1 ? alphas : [])].map((alpha) => sideOf(its[0].tag, alpha));
  }).sort();
  const chosen = [choices.baseline, choices.with].map((side) => (offered.includes(side) ? side : ""));
  const pair = chosen.some(Boolean) ? chosen : obviousPair(byTag);
  if (!pair.every(Boolean)) return { offered, pair };
  const [[baseline_tag, baseline_alpha], [tag, alpha]] = pair.map((side) => side.split("@"));
  const sides = { baseline_tag, baseline_alpha: baseline_alpha || filters.alpha, tag, alpha: alpha || filters.alpha };
  return { offered, pair, names: pair.map(nameOf), ...(await get("metrics/comparison", { ...filters, ...sides })) };
}

/** Two tags may be two placements, so they are paired unasked only if one is named as a baseline. */
function obviousPair(byTag) {
  for (const its of byTag) {
    const alphas = usual(its).map(({ alpha }) => alpha);
    const pair = [Math.min(...alphas), alphas.find((alpha) => alpha > Math.min(...alphas))];
    if (pair[1]) return pair.map((alpha) => sideOf(its[0].tag, alpha));
  }
  const tagged = usual(byTag.map(([commonest]) => commonest)).filter(({ tag }) => tag);
  const baseline = tagged.find(({ tag }) => BASELINE_TAG.test(tag));
  const rest = tagged.filter((each) => each !== baseline);
  const others = rest.length > 1 ? rest.filter(({ alpha }) => alpha !== baseline?.alpha) : rest;
  return baseline && others.length === 1 ? [sideOf(baseline.tag), sideOf(others[0].tag)] : ["", ""];
}

export function showArms({ offered, pair, names, baseline, other, versus_baseline }) {
  byId("comparison").hidden = offered.length < 2;
  byId("one-arm").hidden = offered.length >= 2;
  [selects.baseline, selects.with].forEach((select, at) => {
    offer(select, new Map([["", "Choose…"], ...offered.map((side) => [side, nameOf(side)])]));
    select.value = pair[at];
  });
  if (!versus_baseline) {
    const why = names ? "These are two placements, whose figures differ whatever they show." : "Choose two that are shown in the same place.";
    return fill(byId("arm-figures"), el("p.muted.spaced", why));
  }
  const both = (key, format) => [format(baseline[key]), format(other[key])];
  const rows = [
    ["Lists", ...both("lists", whole), ""],
    ...TESTED.map(([name, key, format]) => [name, ...both(key, format), changeCell(versus_baseline[key])]),
    ["Catalogue shown, at equal traffic", ...both("coverage", percent), points(other.coverage - baseline.coverage)],
  ];
  fill(byId("arm-figures"), table(["Figure", [names[0], el("small.below", "baseline")], names[1], "Change"], rows));
}
