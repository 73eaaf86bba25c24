// The little arithmetic that the page does for itself.

const STRAY = { lists: 20, share: 0.05 };

export const sum = (rows, read) => rows.reduce((total, row) => total + read(row), 0);

/** A trade-off curve's figures at any alpha, between the points measured on either side of it. */
export function pointAt(curve, alpha) {
  const after = curve.find((point) => point.alpha >= alpha) ?? curve.at(-1);
  const before = curve.findLast((point) => point.alpha <= alpha);
  const along = (alpha - before.alpha) / (after.alpha - before.alpha || 1);
  const between = (key) => (before[key] === null ? null : before[key] + along * (after[key] - before[key]));
  return Object.fromEntries(Object.keys(before).map((key) => [key, between(key)]));
}

/** The ways in which lists are served, but for stray requests. The commonest always counts. */
export function usual(settings) {
  const least = Math.max(STRAY.lists, STRAY.share * sum(settings, ({ lists }) => lists));
  return settings.filter(({ lists }, rank) => rank === 0 || lists >= least);
}
