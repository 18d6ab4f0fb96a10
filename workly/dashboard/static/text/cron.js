// Says in words when a valid cron expression fires. It covers the common forms, and is silent on the rest.
const MACROS = new Map([
  ["@hourly", "0 * * * *"],
  ["@daily", "0 0 * * *"],
  ["@midnight", "0 0 * * *"],
  ["@weekly", "0 0 * * 0"],
  ["@monthly", "0 0 1 * *"],
  ["@yearly", "0 0 1 1 *"],
  ["@annually", "0 0 1 1 *"],
]);
const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split(" ");
const MONTHS = " January February March April May June July August September October November December".split(
  " ",
);
const LIST = new Intl.ListFormat("en-GB");
const NUMBERS = /^\d+(,\d+){0,3}$/;

const twoDigits = (number) => String(Number(number)).padStart(2, "0");

export function describeCron(cron) {
  const text = cron.trim().toLowerCase();
  const [minute, hour, ...date] = (MACROS.get(text) ?? text).split(/\s+/);
  const [times, days] = [describeTimes(minute, hour), describeDays(...date)];
  if (!times || days === null) return "";
  return days ? `${times}, ${days}` : times.replace(/^At/, "Every day at");
}

function describeTimes(minute, hour) {
  if (/^\d+$/.test(minute) && NUMBERS.test(hour)) {
    return `At ${LIST.format(hour.split(",").map((each) => `${twoDigits(each)}:${twoDigits(minute)}`))}`;
  }
  const [minutes, hours] = [evenStep(minute, 60), evenStep(hour, 24)];
  const [, from, to] = hour.match(/^(\d+)-(\d+)$/) ?? [];
  if (minutes && (hours === 1 || from)) {
    const window = from ? ` from ${twoDigits(from)}:00 to ${twoDigits(to)}:${twoDigits(60 - minutes)}` : "";
    return every(minutes, "minute") + window;
  }
  if (!/^\d+$/.test(minute)) return null;
  if (from)
    return `Every hour from ${twoDigits(from)}:${twoDigits(minute)} to ${twoDigits(to)}:${twoDigits(minute)}`;
  return hours && `${every(hours, "hour")} at :${twoDigits(minute)}`;
}

/** A step that does not divide its cycle leaves a shorter gap at the end, so "every" would be untrue. */
function evenStep(field, cycle) {
  const step = field === "*" ? 1 : Number(field.match(/^\*\/(\d+)$/)?.[1]);
  return cycle % step === 0 ? step : null;
}

function every(step, unit) {
  return step === 1 ? `Every ${unit}` : `Every ${step} ${unit}s`;
}

function describeDays(day, month, weekday) {
  if ([day, month, weekday].some((field) => field !== "*" && /[*/]/.test(field))) return null;
  const days = [
    day !== "*" && `on day ${spell(day)} of the month`,
    weekday !== "*" && `on ${spell(weekday, WEEKDAYS)}`,
  ];
  return [days.filter(Boolean).join(" or "), month !== "*" && `in ${spell(month, MONTHS)}`]
    .filter(Boolean)
    .join(", ");
}

function spell(field, names = []) {
  const name = (value) =>
    names[Number(value)] ?? names.find((each) => each.toLowerCase().startsWith(value)) ?? value;
  return LIST.format(field.split(",").map((part) => part.split("-").map(name).join(" to ")));
}
