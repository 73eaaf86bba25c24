// The three questions on the first screen, each answered with a number and a sentence.

import { el, pill } from "./dom.js";
import { change, percent, points, rate, whole } from "./format.js";
import { ENOUGH, differ, pointAt, sum } from "./maths.js";

const VERDICTS = {
  under: ["Below its share", "warn"],
  fair: ["A fair share", "good"],
  over: ["Above its share", "good"],
};
const TOO_EARLY = ["Too early to say", "muted"];

const unit = (text) => el("small", ` ${text}`);

const card = (question, number, [verdict, tone], sentence) =>
  el("article.card.answer",
    el("h2", question),
    el("div.verdict", el("span.number", number), pill(verdict, tone)),
    el("p.muted", sentence));

export function shareAnswer({ segments: { tail }, interactions }) {
  const question = "Is the long tail getting its share?";
  const due = `Its ${whole(tail.items)} items are due ${percent(tail.fair_share)} of clicks.`;
  if (!interactions) {
    return card(question, "–", TOO_EARLY, `${due} They fill ${percent(tail.impression_share)} of list slots.`);
  }
  const sentence = `The long tail won ${whole(tail.interactions)} of ${whole(interactions)} clicks. ${due}`;
  return card(question, [percent(tail.interaction_share), unit("of clicks")], VERDICTS[tail.verdict] ?? TOO_EARLY, sentence);
}

export function trendAnswer({ series, segments: { tail } }) {
  const question = "Is that improving?";
  const busy = series.filter((step) => step.interactions);
  const halves = [busy.slice(0, busy.length / 2), busy.slice(busy.length / 2)];
  const counts = halves.map((steps) => [sum(steps, (step) => step.tail_interactions), sum(steps, (step) => step.interactions)]);
  const moved = differ(...counts);
  if (moved === null) {
    return card(question, "–", TOO_EARLY, `A trend needs ${ENOUGH} clicks in each half of the window.`);
  }
  const [before, after] = counts.map(([won, all]) => won / all);
  const closer = Math.abs(after - tail.fair_share) < Math.abs(before - tail.fair_share);
  const direction = closer ? ["Closer to fair", "good"] : ["Further from fair", "warn"];
  const sentence = `The long tail’s share of clicks went from ${percent(before)} in the earlier half of this period to ${percent(after)} in the later.`;
  return card(question, points(after - before), moved ? direction : ["No clear change", "muted"], sentence);
}

const COST = "What does it cost?";

/** From live clicks. Null unless the two arms have enough of them. */
export function measuredCost([first, second]) {
  if (!first?.bias.interactions || first.bias.interactions + second.bias.interactions < 2 * ENOUGH) return null;
  const clear = differ(...[first, second].map(({ bias }) => [bias.interactions, bias.impressions]));
  if (clear === null) return null;
  const gain = second.bias.ctr / first.bias.ctr - 1;
  const direction = gain < 0 ? ["Fewer clicks", "warn"] : ["More clicks", "good"];
  const sentence = `Click-through is ${rate(second.bias.ctr)} with ${second.name} and ${rate(first.bias.ctr)} with ${first.name}. ` +
    `The long tail fills ${percent(second.bias.apl)} of slots, against ${percent(first.bias.apl)}.`;
  return card(COST, [change(gain), unit("click-through")], clear ? direction : ["No clear cost", "muted"], sentence);
}

/** From the model's own tests, at the highest alpha in use or else at a moderate one. */
export function estimatedCost({ labels }, model) {
  const curve = model?.report.curves.popularity;
  if (!curve?.[0]?.ndcg) return card(COST, "–", TOO_EARLY, "Serve two alphas or tags to compare their clicks.");
  const alpha = labels.alpha.at(-1) || 0.25;
  const [base, mixed] = [curve[0], pointAt(curve, alpha)];
  const sentence = `On held-out likes, popularity weights at alpha ${alpha} ` +
    `move the long tail from ${percent(base.apl)} of slots to ${percent(mixed.apl)}.`;
  return card(COST, [change(mixed.ndcg / base.ndcg - 1), unit("accuracy")], ["Estimate", "muted"], sentence);
}
