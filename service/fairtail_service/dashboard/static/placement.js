// The form that edits a placement. `draft` holds only the options that somebody has set.

import { get, send } from "./api.js";
import { byId, el, fill, offer, tell } from "./dom.js";

const form = byId("editor");
const { placement, name, save, remove, shown } = form.elements;
const controls = [...form.querySelectorAll("[data-option]")];
let stored = [];
let defaults;

export let draft = {};

export const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);

export function start(refresh) {
  for (const control of controls) {
    control.addEventListener(control.type === "range" ? "input" : "change", () => {
      draft[control.name] = read(control);
      say("muted", "Not saved yet.");
      showAlpha();
      refresh();
    });
  }
  placement.addEventListener("change", () => {
    open(placement.value);
    refresh();
  });
  const act = async (method, chosen, body, done) => {
    try {
      await send(method, `placements/${chosen}`, body);
      await load(defaults);
      open(chosen);
      say("good", done);
    } catch (error) {
      say("bad", error.message);
    }
    refresh();
  };
  save.addEventListener("click", () => {
    const replaces = name.value !== placement.value && stored.some((each) => each.name === name.value);
    if (!form.reportValidity() || (replaces && !confirm(`Replace the options of ${name.value}?`))) return;
    act("PUT", name.value, draft, `Saved. Lists with placement=${name.value} follow it now.`);
  });
  remove.addEventListener("click", () => {
    if (!confirm(`Delete ${placement.value}? Pages that ask for it will get an error.`)) return;
    act("DELETE", placement.value, undefined, `Deleted ${placement.value}.`);
  });
}

/** `serving` has the service's defaults. An edit under way is left alone. */
export async function load(serving) {
  const [placements, weights] = await Promise.all([get("placements"), get("weights")]);
  const first = !defaults;
  [stored, defaults] = [placements, { k: 10, personal: true, ...serving }];
  offer(placement, new Map([["", "A new placement"], ...stored.map((each) => [each.name, each.name])]));
  fill(byId("weight-names"), [...weights.map((each) => each.name), "value:2,popularity:1"].map((value) => el("option", { value })));
  if (first) open("");
  const steering = stored.find((each) => each.name === placement.value)?.steering;
  tell(byId("steering"), steering && `Live lists: ${steering.summary}`);
}

function open(chosen) {
  const { name: found = "", steering, ...options } = stored.find((each) => each.name === chosen) ?? {};
  draft = options;
  placement.value = name.value = found;
  remove.hidden = !found;
  for (const control of controls) write(control, draft[control.name] ?? defaults[control.name]);
  say("muted", "");
  showAlpha();
}

function read(control) {
  if (control.type === "checkbox") return control.checked;
  if (control.type === "textarea") return lines(control.value);
  if (!control.value.trim()) return undefined;
  return control.type === "text" ? control.value.trim() : control.valueAsNumber / (control.dataset.per ?? 1);
}

function write(control, value) {
  if (control.type === "checkbox") control.checked = Boolean(value);
  else if (control.type === "textarea") control.value = value?.join("\n") ?? "";
  else control.value = control.dataset.per && value !== undefined ? +(value * control.dataset.per).toFixed(4) : (value ?? "");
}

function showAlpha() {
  const { alpha } = form.elements;
  alpha.disabled = draft.tail_share !== undefined;
  shown.value = alpha.disabled ? "follows the target" : (draft.alpha ?? defaults.alpha);
}

function say(tone, message) {
  byId("saved").className = tone;
  tell(byId("saved"), message);
}
