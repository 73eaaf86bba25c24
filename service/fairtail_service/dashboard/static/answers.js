// The three questions on the first screen, each answered with a number and a sentence.

import { el, pill } from "./dom.js";
import { change, percent, points, rate, whole } from "./format.js";
import { pointAt, usual } from "./maths.js";
import { TOO_EARLY, interval, verdictOf } from "./verdicts.js";

const SHARES = {
  under: ["Below its share", "warn"],
  fair: ["A fair share", "good"],
  over: ["Above its share", "good"],
};
// The long tail can get its due while the head takes the distant tail's.
const LOPSIDED = [
  ["head", "over", "The head takes too much", "The head"],
  ["distant", "under", "Distant tail left out", "The distant tail"],
];

const unit = (text) => el("small", ` ${text}`);

const card = (question, number, [verdict, tone], sentence) =>
  el("article.card.answer",
    el("h2", question),
    el("div.verdict", el("span.number", number), pill(verdict, tone)),
    el("p.muted", sentence));

export function shareAnswer({ segments, interactions }) {
  const question = "Is the long tail getting its share?";
  const { tail } = segments;
  const due = `Its ${whole(tail.items)} items are due ${percent(tail.fair_share)} of clicks.`;
  if (!interactions) {
    return card(question, "–", TOO_EARLY, `${due} They fill ${percent(tail.impression_share)} of list slots.`);
  }
  const faults = LOPSIDED.filter(([segment, verdict]) => segments[segment].verdict === verdict);
  const verdict = faults.length && tail.verdict !== "under" ? [faults[0][2], "warn"] : SHARES[tail.verdict] ?? TOO_EARLY;
  const sentences = [
    `The long tail won ${whole(tail.interactions)} of ${whole(interactions)} clicks. ${due}`,
    ...faults.map(([segment, , , name]) =>
      `${name} took ${percent(segments[segment].interaction_share)}, and is due ${percent(segments[segment].fair_share)}.`),
  ];
  return card(question, [percent(tail.interaction_share), unit("of clicks")], verdict, sentences.join(" "));
}

export function trendAnswer({ trend, segments: { head } }) {
  const question = "Is that improving?";
  const { before, after } = trend;
  if (trend.traffic_needed === null) {
    return card(question, "–", TOO_EARLY, "A trend needs clicks from a few dozen people in each half of the period.");
  }
  const due = 1 - head.fair_share;
  const closer = Math.abs(after - due) < Math.abs(before - due);
  const moved = closer ? ["Closer to fair", "good"] : ["Further from fair", "warn"];
  const sentence = `The share of clicks outside the head went from ${percent(before)} in the earlier half of this period to ${percent(after)} in the later.`;
  return card(question, points(after - before), verdictOf(trend, { higher: moved, lower: moved }, "No clear change"), sentence);
}

const COST = "What does it cost?";
const CLICKS = { higher: ["More clicks", "good"], lower: ["Fewer clicks", "warn"] };

/** From live clicks. Null unless two sides are compared, and the baseline has some. */
export function measuredCost({ names, baseline, other, versus_baseline }) {
  const ctr = versus_baseline?.ctr;
  if (!ctr || ctr.change === null) return null;
  const sentence = `Click-through is ${rate(other.ctr)} with ${names[1]} and ${rate(baseline.ctr)} with the baseline, ${names[0]}. ` +
    (interval(ctr) && `The true change is likely from ${interval(ctr)}. `) +
    `Items outside the head fill ${percent(other.tail_share)} of slots, against ${percent(baseline.tail_share)}.`;
  return card(COST, [change(ctr.change), unit("click-through")], verdictOf(ctr, CLICKS), sentence);
}

/** From the model's own tests, at the alpha above 0 that these lists use most. */
export function estimatedCost({ settings, lists }, model) {
  const pushed = usual(settings).find(({ alpha }) => alpha > 0);
  if (!pushed) {
    return card(COST, [change(0), unit("accuracy")], ["Nothing is pushed", "muted"],
      ["These lists use alpha 0, so they give up nothing. ", el("a", { href: "#experiments" }, "An experiment"), " shows what more would cost."]);
  }
  const curve = model?.report.curves[pushed.weights];
  if (!curve?.[0]?.ndcg) return card(COST, "–", TOO_EARLY, "The model has no test of these weights. Compare two alphas or tags by their clicks.");
  const [base, mixed] = [curve[0], pointAt(curve, pushed.alpha)];
  const sentence = `${percent(pushed.lists / lists)} of these lists use ${pushed.weights} weights at alpha ${pushed.alpha}. ` +
    `On held-out likes, that moves the long tail from ${percent(base.apl)} of slots to ${percent(mixed.apl)}.`;
  return card(COST, [change(mixed.ndcg / base.ndcg - 1), unit("accuracy")], ["Estimate", "muted"], sentence);
}
