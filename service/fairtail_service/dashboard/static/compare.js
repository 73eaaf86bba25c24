// Two alphas or tags side by side.

import { get } from "./api.js";
import { byId, fill, offer, table } from "./dom.js";
import { change, decimal, percent, points, rate, whole } from "./format.js";

const relative = (first, second) => change(second / first - 1);
const absolute = (first, second) => points(second - first);
const ROWS = [
  ["Lists", (bias) => bias.lists, whole, () => ""],
  ["Long tail’s impressions", (bias) => bias.apl, percent, absolute],
  ["Long tail’s clicks", (bias) => bias.segments.tail.interaction_share, percent, absolute],
  ["Catalogue shown", (bias) => bias.coverage, percent, absolute],
  ["Click-through", (bias) => bias.ctr, rate, relative],
  ["Value won per list", (bias) => (bias.value_won ?? NaN) / bias.lists, decimal, relative],
];

const { first, second } = byId("arms").elements;

/** The chosen pair, each with its name and figures; none if there is nothing to compare. */
export async function loadArms(labels, filters) {
  const kinds = ["alpha", "tag"].filter((kind) => labels[kind].length > 1);
  if (!kinds.length) return [];
  const names = new Map(kinds.flatMap((kind) =>
    labels[kind].map((value) => [`${kind}=${value}`, kind === "tag" ? value : `alpha ${value}`])));
  const stillOffered = names.has(second.value);
  offer(first, names);
  offer(second, names);
  if (!stillOffered) second.value = `${kinds[0]}=${labels[kinds[0]].at(-1)}`;
  return Promise.all([first.value, second.value].map(async (choice) => {
    const [kind, value] = choice.split("=");
    return { name: names.get(choice), bias: await get("metrics/bias", { ...filters, [kind]: value }) };
  }));
}

export function showArms(arms) {
  byId("comparison").hidden = !arms.length;
  byId("one-arm").hidden = arms.length > 0;
  if (!arms.length) return;
  const rows = ROWS.map(([name, read, format, gap]) => {
    const values = arms.map((arm) => read(arm.bias) ?? NaN);
    return [name, ...values.map(format), gap(...values)];
  });
  fill(byId("arm-figures"), table(["Figure", ...arms.map((arm) => arm.name), "Change"], rows));
}
