// The registry and its training jobs.

import { get, send } from "./api.js";
import { byId, el, fill, pill, table, tell } from "./dom.js";
import { decimal, moment, percent, precise, tenths, whole } from "./format.js";

const HEADINGS = ["Version", "State", "Likes", "Accuracy (NDCG)", "Against bestsellers", "Unfairness (DI)", "DI by chance", "Long tail’s slots", "Catalogue shown"];

let act;
let latestJob;

export const pollSeconds = 1;

export function start(refresh) {
  act = async (method, path) => {
    tell(byId("refusal"), await send(method, path).then(() => "", (error) => error.message));
    refresh();
  };
  byId("retrain").addEventListener("click", () => act("POST", "retrain"));
  byId("cancel").addEventListener("click", () => act("DELETE", `jobs/${latestJob.job_id}`));
}

// In this order, a job that has succeeded finds its version listed.
export const load = async () => [(await get("jobs"))[0], await get("models")];

export function show([job, versions]) {
  latestJob = job;
  const active = ["queued", "running"].includes(job?.status);
  byId("cancel").hidden = byId("job-progress").hidden = !active;
  byId("job-progress").value = job?.progress ?? 0;
  fill(byId("job"), describe(job));
  const live = versions.find((version) => version.live);
  const rows = versions.map((version) => row(version, live));
  fill(byId("versions"), rows.length ? table(HEADINGS, rows) : el("p", "There is no version yet."));
}

function describe(job) {
  if (!job) return "Nothing has been trained yet.";
  const outcome = job.promoted ? "which went live." : `which did not go live. ${job.reason}`;
  return {
    queued: "Waiting for a training worker…",
    running: `Training: ${job.stage ?? "starting"}…`,
    succeeded: `The last run made v${job.model_version}, ${outcome}`,
    failed: `The last run failed. ${job.reason}`,
    cancelled: "The last run was cancelled.",
  }[job.status];
}

function row({ version, created_at, reason, report }, live) {
  const figures = report.validation ?? {};
  const lift = figures.ndcg / figures.baseline_ndcg;
  const onclick = () => act("POST", `models/${version}/promote`);
  const action = `${version < live?.version && !reason ? "Roll back to" : "Promote"} v${version}`;
  return [
    [el("strong", `v${version}`), ` ${report.settings.model}`, el("span.muted", moment(created_at)), reason && el("span.muted.warn", reason)],
    version === live?.version ? pill("Live", "good") : el("button", { onclick }, action),
    whole(report.data.likes),
    precise(figures.ndcg),
    Number.isFinite(lift) ? `${tenths(lift)}×` : "–",
    decimal(figures.di),
    decimal(figures.di_floor),
    percent(figures.apl),
    percent(figures.coverage),
  ];
}
