// The overview's charts.

import { axisTitle, colour, draw, fairLine, line } from "./charts.js";
import { byId } from "./dom.js";
import { sum } from "./maths.js";

const PERCENT = { tickformat: ".1~%", hoverformat: ".1%" };
const CLICKS_PER_POINT = 200;
const FEWEST_POINTS = 8;

export function drawCharts(bias) {
  const steps = bias.series.filter((step) => step.lists || step.interactions);
  const points = pooled(steps, Math.min(CLICKS_PER_POINT, bias.interactions / FEWEST_POINTS));
  const times = points.map((point) => localTime(point.at(-1).start));
  const trend = (name, color, part, whole) => ({
    ...line(name, times, points.map((point) => sum(point, part) / sum(point, whole)), { color: colour(color) }),
    mode: "lines+markers",
  });
  // Around a single point, Plotly would draw an axis of milliseconds.
  const wide = points.length < 2 && { range: [bias.window.start, bias.window.end].map(localTime) };
  const layout = () => ({ xaxis: { type: "date", nticks: 7, ...wide }, yaxis: { ...PERCENT }, shapes: modelChanges(steps) });
  const [shown, won] = [(step) => step.impressions, (step) => step.interactions];

  const shares = [
    trend("Impressions", "tail-soft", (step) => step.apl * step.impressions, shown),
    trend("Clicks", "tail", (step) => step.tail_interactions, won),
    fairLine(times, times.map(() => bias.segments.tail.fair_share)),
  ];
  draw(byId("share-trend"), shares, layout());
  draw(byId("ctr-trend"), [trend("Click-through", "head", won, shown)], layout());
  drawCurve(bias.curve);
}

/** Runs of steps that each hold enough clicks, so that the lines show change and not noise. */
function pooled(steps, enough) {
  const runs = [[]];
  for (const step of steps) {
    runs.at(-1).push(step);
    if (sum(runs.at(-1), (each) => each.interactions) >= enough) runs.push([]);
  }
  const rest = runs.pop();
  runs.at(-1).push(...rest);
  return runs;
}

function drawCurve(parts) {
  const upTo = parts.map((_, index) => (index + 1) / parts.length);
  const bars = (name, key, color) => ({ name, type: "bar", x: upTo, y: parts.map((part) => part[key]), marker: { color } });
  const traces = [
    bars("Impressions", "impression_share", colour("tail-soft")),
    bars("Clicks", "interaction_share", colour("tail")),
    fairLine(upTo, parts.map((part) => part.fair_share)),
  ];
  const xaxis = { tickformat: ".0%", title: axisTitle("Items, most liked first") };
  draw(byId("curve"), traces, { xaxis, yaxis: { ...PERCENT }, bargap: 0.25, barcornerradius: 3 });
}

/** A mark wherever a version serves that did not in the step before. */
function modelChanges(steps) {
  return steps.slice(1).flatMap((step, before) => {
    const newer = step.model_versions.filter((version) => !steps[before].model_versions.includes(version));
    if (!newer.length) return [];
    const x = localTime(step.start);
    return {
      type: "line", x0: x, x1: x, y0: 0, y1: 1, yref: "paper",
      line: { color: colour("muted"), width: 1 },
      opacity: 0.7,
      label: { text: `v${newer.at(-1)}`, textposition: "end", textangle: 0, yanchor: "bottom" },
    };
  });
}

/** Plotly shows the digits that it is given, whatever their zone. */
function localTime(time) {
  const date = new Date(time);
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}
