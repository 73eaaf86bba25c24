// Numbers as people read them. A figure that is null shows as a dash.

const formatter = (options) => {
  const format = new Intl.NumberFormat("en", options);
  return (value) => (Number.isFinite(value) ? format.format(value).replace("-", "−") : "–");
};
const places = (count) => ({ minimumFractionDigits: count, maximumFractionDigits: count });

export const whole = formatter(places(0));
export const tenths = formatter(places(1));
export const decimal = formatter(places(2));
export const precise = formatter(places(3));
export const percent = formatter({ style: "percent" });
export const rate = formatter({ style: "percent", maximumSignificantDigits: 3 });
export const change = formatter({ style: "percent", signDisplay: "exceptZero" });
const signed = formatter({ ...places(1), signDisplay: "exceptZero" });
export const points = (gap) => (Number.isFinite(gap) ? `${signed(100 * gap)} pts` : "–");

export const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export const SEGMENTS = { head: "Head", tail: "Long tail", distant: "Distant tail" };
