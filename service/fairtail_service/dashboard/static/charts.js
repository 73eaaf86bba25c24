// The look that all charts share. Plotly is large, so it loads after the first figures are up.

import { el } from "./dom.js";

const plotly = new Promise((resolve) => {
  document.head.append(el("script", { src: "dashboard/plotly.min.js", onload: () => resolve(window.Plotly) }));
});

export const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

export const line = (name, x, y, style) => ({ name, x, y, mode: "lines", connectgaps: true, line: { width: 2.5, ...style } });

export const axisTitle = (text) => ({ text, font: { size: 12 } });

export const fairLine = (x, y) => line("Fair share", x, y, { color: colour("ink"), width: 1.5, dash: "dot" });

export async function draw(element, traces, { xaxis, yaxis, ...layout }) {
  const axis = { fixedrange: true, automargin: true, zeroline: false, gridcolor: colour("line"), ticklabelstandoff: 6 };
  const look = {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("muted") },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    margin: { t: 16, r: 8, b: 8, l: 8 },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
    hovermode: "x unified",
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line"), font: { color: colour("ink") } },
    xaxis: { ...axis, showgrid: false, spikethickness: 1, ...xaxis },
    yaxis: { ...axis, rangemode: "tozero", nticks: 6, ...yaxis },
  };
  await (await plotly).react(element, traces, { ...look, ...layout }, { displayModeBar: false, responsive: true });
}
