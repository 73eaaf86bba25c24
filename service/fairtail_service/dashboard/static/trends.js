// The overview's charts.

import { colour, draw, fairLine, line } from "./charts.js";
import { byId } from "./dom.js";

const PERCENT = { tickformat: ".1~%", hoverformat: ".1%" };

export function drawCharts(bias) {
  const steps = bias.series.slice(bias.series.findIndex((step) => step.lists));
  const times = steps.map((step) => localTime(step.start));
  const over = (name, read, color) => ({
    ...line(name, times, steps.map(read), { color }),
    mode: steps.filter((step) => step.lists).length < 8 ? "lines+markers" : "lines",
  });
  const tailClicks = (step) => (step.interactions ? step.tail_interactions / step.interactions : null);
  const layout = { xaxis: { type: "date", nticks: 7 }, yaxis: PERCENT, shapes: modelChanges(steps) };

  const shares = [
    over("Impressions", (step) => step.apl, colour("tail-soft")),
    over("Clicks", tailClicks, colour("tail")),
    fairLine(times, steps.map(() => bias.segments.tail.fair_share)),
  ];
  draw(byId("share-trend"), shares, structuredClone(layout));
  draw(byId("ctr-trend"), [over("Click-through", (step) => step.ctr, colour("head"))], layout);
  drawCurve(bias.curve);
}

function drawCurve(parts) {
  const upTo = parts.map((_, index) => (index + 1) / parts.length);
  const bars = (name, key, color) => ({ name, type: "bar", x: upTo, y: parts.map((part) => part[key]), marker: { color } });
  const traces = [
    bars("Impressions", "impression_share", colour("tail-soft")),
    bars("Clicks", "interaction_share", colour("tail")),
    fairLine(upTo, parts.map((part) => part.fair_share)),
  ];
  const xaxis = { tickformat: ".0%", title: { text: "Items, most liked first" } };
  draw(byId("curve"), traces, { xaxis, yaxis: { ...PERCENT }, bargap: 0.25, barcornerradius: 3 });
}

/** A mark wherever a version serves that did not in the step before. */
function modelChanges(steps) {
  const busy = steps.filter((step) => step.lists);
  return busy.slice(1).flatMap((step, before) => {
    const newer = step.model_versions.filter((version) => !busy[before].model_versions.includes(version));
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
