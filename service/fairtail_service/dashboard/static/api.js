// Calls to the service. Paths are relative, so the page also works behind a proxy's prefix.

const KEY = "fairtail admin key";
const TIMEOUT_MS = 20_000;

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const useKey = (key) => sessionStorage.setItem(KEY, key);
export const forgetKey = () => sessionStorage.removeItem(KEY);

export async function send(method, path, body) {
  const headers = {};
  if (hasKey()) headers.Authorization = `Bearer ${sessionStorage.getItem(KEY)}`;
  if (body) headers["Content-Type"] = "application/json";
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(path, { method, headers, body: JSON.stringify(body), signal }).catch(() => {
    throw new Error("The service does not answer.");
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  const { detail } = await response.json().catch(() => ({}));
  throw new Refusal(response.status, detail ?? `The service answered ${response.status}.`);
}

/** Parameters that are empty are left out. */
export function get(path, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== ""));
  return send("GET", query.size ? `${path}?${query}` : path);
}

export const liveModel = async () => (await get("models")).find((model) => model.live);
