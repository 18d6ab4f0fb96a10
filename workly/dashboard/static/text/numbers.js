const WHOLE = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const count = (number) => WHOLE.format(number);
export const compact = (number) => COMPACT.format(number);
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);

/** Rounded down, so that one failure in a million never reads as 100%. */
export function percent(part, whole) {
  return `${Math.floor((part * 1000) / whole) / 10}%`;
}
