// Reading a model's stored trade-off curves.

/** Every figure at an alpha, between the two points that were measured on either side of it. */
export function pointAt(curve, alpha) {
  const after = curve.find((point) => point.alpha >= alpha) ?? curve.at(-1);
  const before = curve.findLast((point) => point.alpha <= alpha);
  const along = (alpha - before.alpha) / (after.alpha - before.alpha || 1);
  const between = (key) => (before[key] === null ? null : before[key] + along * (after[key] - before[key]));
  return Object.fromEntries(Object.keys(before).map((key) => [key, between(key)]));
}
