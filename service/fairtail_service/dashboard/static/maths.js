// The little arithmetic that the page does for itself.

export const ENOUGH = 30;

export const sum = (rows, read) => rows.reduce((total, row) => total + read(row), 0);

/** A trade-off curve's figures at any alpha, between the points measured on either side of it. */
export function pointAt(curve, alpha) {
  const after = curve.find((point) => point.alpha >= alpha) ?? curve.at(-1);
  const before = curve.findLast((point) => point.alpha <= alpha);
  const along = (alpha - before.alpha) / (after.alpha - before.alpha || 1);
  const between = (key) => (before[key] === null ? null : before[key] + along * (after[key] - before[key]));
  return Object.fromEntries(Object.keys(before).map((key) => [key, between(key)]));
}

/** Whether two rates, each [hits, trials], lie over two standard errors apart. Null with too few. */
export function differ([hitsA, trialsA], [hitsB, trialsB]) {
  if (Math.min(trialsA, trialsB) < ENOUGH) return null;
  const pooled = (hitsA + hitsB) / (trialsA + trialsB);
  const error = Math.sqrt(pooled * (1 - pooled) * (1 / trialsA + 1 / trialsB));
  return Math.abs(hitsA / trialsA - hitsB / trialsB) > 2 * error;
}
