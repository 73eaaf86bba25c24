// Experiments: start one, read its verdicts, stop it and adopt an arm.

import { get, send } from "./api.js";
import { byId, el, fill, offer, pill, table, tell } from "./dom.js";
import { change, decimal, moment, percent, rate, whole } from "./format.js";
import { interval, verdictOf } from "./verdicts.js";

const FIGURES = [
  ["Click-through", "ctr", rate],
  ["Revenue per user", "revenue_per_user", decimal],
  ["Slots outside the head", "tail_share", percent],
];

const form = byId("new-experiment");
let refreshPage;

export const pollSeconds = 5;

export function start(refresh) {
  refreshPage = refresh;
  form.addEventListener("submit", () => act(async () => {
    const { title, placement, rival, alpha } = Object.fromEntries(new FormData(form));
    const arm = rival === "bestsellers" ? { personal: false } : { alpha: Number(alpha) };
    await send("PUT", `experiments/${title}`, { placement, arms: { control: {}, [rival]: arm } });
    location.hash = `experiments/${title}`;
  }));
  form.elements.rival.addEventListener("change", ({ target }) => {
    form.elements.alpha.parentElement.hidden = target.value === "bestsellers";
  });
}

export async function load(name) {
  const [all, placements] = await Promise.all([get("experiments"), get("placements")]);
  const chosen = all.find((each) => each.name === name) ?? all.find(({ status }) => status === "running") ?? all[0];
  return { all, placements, report: chosen && (await get(`experiments/${chosen.name}`)) };
}

export function show({ all, placements, report }) {
  offer(form.elements.placement, new Map(placements.map(({ name }) => [name, name])));
  byId("no-placement").hidden = placements.length > 0;
  form.querySelector(".controls").hidden = !placements.length;
  tell(byId("experiment"), report && [heading(report), ...report.arms.map((arm) => armCard(report, arm))]);
  tell(byId("experiment-list"), all.length > 1 && [el("h2", "All experiments"), listing(all)]);
}

async function act(work) {
  try {
    await work();
    tell(byId("experiment-refusal"), null);
  } catch (error) {
    tell(byId("experiment-refusal"), error.message);
  }
  refreshPage();
}

function stopButton({ name, placement }, arm) {
  const version = arm?.model_version ? ` Model v${arm.model_version} will go live in every placement.` : "";
  const outcome = arm ? `Everyone in ${placement} will get what ${arm.name} gets.${version}` : `${placement} will stay as it is.`;
  const onclick = () => confirm(`Stop ${name}? ${outcome}`) && act(() => send("POST", `experiments/${name}/stop`, { adopt: arm?.name }));
  // The label names the experiment, so that `fill` never keeps another one's button.
  const ariaLabel = arm ? `Stop ${name} and adopt ${arm.name}` : `Stop ${name}`;
  return el("button", { onclick, ariaLabel }, arm ? "Stop and adopt" : "Stop");
}

const statusPill = ({ status }) => (status === "running" ? pill("Running", "good") : pill("Stopped", "muted"));

function heading(report) {
  const { name, placement, started_at, stopped_at, adopted, warnings } = report;
  const ended = stopped_at ? ` to ${moment(stopped_at)}. ${adopted ? `The arm ${adopted} was adopted` : "No arm was adopted"}` : "";
  return el("article.card",
    el("div.card-head", el("h2", name, " ", statusPill(report)), !stopped_at && stopButton(report)),
    el("p.muted", `On the placement ${placement}, from ${moment(started_at)}${ended}. ` +
      "Look as often as you like: if the arms do not differ, the chance of ever seeing a verdict is at most 5%."),
    warnings.map((warning) => el("p.notice.warn.spaced", { role: "alert" }, warning)));
}

function armCard(report, arm) {
  const { name, options, model_version, users, lists, versus_baseline } = arm;
  const settings = Object.entries({ ...options, ...(model_version && { model_version }) })
    .map(([option, value]) => `${option} ${value}`).join(", ") || "the placement as it is";
  return el("article.card.arm",
    el("div.card-head",
      el("h2", name, " ", !versus_baseline && pill("Baseline", "head")),
      versus_baseline && !report.stopped_at && stopButton(report, arm)),
    el("p.muted", `${whole(users)} users got ${whole(lists)} lists, with ${settings}.`),
    el("div.columns.three.spaced", FIGURES.map(([title, key, format]) =>
      el("dl", el("dt", title), el("dd.number", format(arm[key])), versus_baseline && versus(versus_baseline[key], report)))));
}

function versus(comparison, { stopped_at }) {
  const { verdict, users_needed } = comparison;
  const range = interval(comparison) && `, likely from ${interval(comparison)}`;
  const needs = users_needed === null ? "Too few users so far." : `An answer needs about ${whole(Number(users_needed.toPrecision(2)))} more users.`;
  return el("dd.muted",
    pill(...verdictOf(comparison)),
    el("span.below", comparison.change !== null && `${change(comparison.change)} against the baseline${range}. `, !verdict && !stopped_at && needs));
}

const listing = (all) => table(["Experiment", "Started", "Status"], all.map((each) => [
  [el("a", { href: `#experiments/${each.name}` }, each.name), el("small.muted.below", each.placement)],
  new Date(each.started_at).toLocaleDateString(),
  statusPill(each),
]));
