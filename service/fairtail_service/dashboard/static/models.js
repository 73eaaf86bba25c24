// The registry and its training jobs.

import { get, send } from "./api.js";
import { byId, el, fill, pill, table, tell } from "./dom.js";
import { decimal, moment, percent, precise, tenths, whole } from "./format.js";

const HEADINGS = ["Version", "State", "Likes", "Accuracy (NDCG)", "Against bestsellers", "Unfairness (DI)", "DI by chance", "Long tail’s slots", "Catalogue shown"];

let act;
let latestJob;
let lastSituation;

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
export const load = async () => [(await get("jobs"))[0], await get("models"), await get("dashboard/serving")];

export function show([job, versions, serving]) {
  latestJob = job;
  const live = versions.find((version) => version.live);
  const situation = `${job?.job_id} ${job?.status} ${live?.version}`;
  if (situation !== lastSituation) tell(byId("refusal"), "");
  lastSituation = situation;
  const lost = live && live.version !== serving.model_version;
  const standIn = serving.model_version ? `v${serving.model_version} serves in its place` : "no lists are served";
  tell(byId("stand-in"), lost && `v${live.version} should be live, but its file could not be loaded, so ${standIn}. Restore the file, retrain, or promote another version.`);
  const active = ["queued", "running"].includes(job?.status);
  byId("cancel").hidden = byId("job-progress").hidden = !active;
  byId("job-progress").value = job?.progress ?? 0;
  fill(byId("job"), describe(job, live));
  const rows = versions.map((version) => row(version, live, serving.model_version));
  fill(byId("versions"), rows.length ? table(HEADINGS, rows) : el("p", "There is no version yet."));
}

function describe(job, live) {
  if (!job) return "Nothing has been trained yet.";
  const isLive = live?.version === job.model_version;
  const replaced = `which went live, and has since been replaced by v${live?.version}.`;
  const outcome = job.promoted ? (isLive ? "which went live." : replaced) : isLive ? "which was then promoted by hand." : `which did not go live. ${job.reason}`;
  return {
    queued: "Waiting for a training worker…",
    running: `Training: ${job.stage ?? "starting"}…`,
    succeeded: `The last run made v${job.model_version}, ${outcome}`,
    failed: `The last run failed. ${job.reason}`,
    cancelled: "The last run was cancelled.",
  }[job.status];
}

function row({ version, created_at, promoted_at, reason, report }, live, serving) {
  const figures = report.validation ?? {};
  const lift = figures.ndcg / figures.baseline_ndcg;
  const onclick = () => act("POST", `models/${version}/promote`);
  const action = `${version < live?.version && promoted_at ? "Roll back to" : "Promote"} v${version}`;
  const isLive = version === live?.version;
  const state = isLive ? (version === serving ? pill("Live", "good") : pill("Not loaded", "bad")) : el("button", { onclick }, action);
  const labelled = (figure, column) => [el("span.muted.heading", HEADINGS[column + 2]), figure];
  return [
    [el("strong", `v${version}`), ` ${report.settings.model}`, el("span.muted", moment(created_at)), reason && !promoted_at && el("span.muted.warn", reason)],
    [state, !isLive && version === serving && el("span.muted.warn", "Serving meanwhile")],
    ...[
      whole(report.data.likes),
      precise(figures.ndcg),
      Number.isFinite(lift) ? `${tenths(lift)}×` : "–",
      decimal(figures.di),
      decimal(figures.di_floor),
      percent(figures.apl),
      percent(figures.coverage),
    ].map(labelled),
  ];
}
