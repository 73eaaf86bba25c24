// How the service's comparisons read. The page tests nothing itself.

import { el, pill } from "./dom.js";
import { change } from "./format.js";

const VERDICTS = { higher: ["Higher", "good"], lower: ["Lower", "warn"] };
export const TOO_EARLY = ["Too early to say", "muted"];

/** Words and a tone. `words` may rename the verdicts, and `unclear` is for none. */
export function verdictOf({ verdict, traffic_needed }, words = VERDICTS, unclear = "No clear difference") {
  return words[verdict] ?? (traffic_needed === null ? TOO_EARLY : [unclear, "muted"]);
}

export const interval = ({ low, high }) => (low === null ? "" : `${change(low)} to ${change(high)}`);

/** A change has a colour only once it has a verdict. */
export const changeCell = (comparison) => [
  pill(change(comparison.change), verdictOf(comparison)[1]),
  el("small.muted.below", comparison.verdict ? interval(comparison) : "not clear"),
];
