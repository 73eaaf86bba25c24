// The address holds the view, as `#page/detail?choices`, so that it can be reloaded and shared.

export function address() {
  const [path, query] = location.hash.slice(1).split("?");
  const [page, detail = ""] = path.split("/");
  return { page, detail, choices: Object.fromEntries(new URLSearchParams(query)) };
}

/** A choice that is empty is left out. */
export function choose(page, changed) {
  const choices = Object.entries({ ...address().choices, ...changed }).filter(([, value]) => value);
  history.replaceState(null, "", `#${page}?${new URLSearchParams(choices)}`);
}
