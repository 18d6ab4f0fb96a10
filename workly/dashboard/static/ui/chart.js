// Charts over time: stacked bars and lines. They are laid out in percentages, so they need no measuring.
import { h } from "../core/dom.js";
import { sum } from "../text/numbers.js";
import { DAY, formatTime, SECOND } from "../text/time.js";

const LABELS_ON_AXIS = 6;

/**
 * `bars` and `lines` are lists of `{ label, tone, value(bucket) }`, where a line's value may be undefined.
 * `format` writes a value in full, and `tick` on the axis.
 */
export function chart({ buckets, bucket_seconds }, { bars = [], lines = [], format, tick = format, blank }) {
  const highest = Math.max(
    ...buckets.flatMap((bucket) => [
      sum(bars, (bar) => bar.value(bucket)),
      ...lines.map((line) => line.value(bucket) ?? 0),
    ]),
  );
  const top = roundedUp(highest);
  const height = (value) => (100 * value) / top;
  const style = buckets.length * bucket_seconds * SECOND > DAY ? "day" : "clock";
  const labelEvery = Math.floor(buckets.length / LABELS_ON_AXIS);

  function column(bucket, at) {
    const known = [...bars, ...lines].filter((series) => series.value(bucket) !== undefined);
    const end = Date.parse(bucket.start) + bucket_seconds * SECOND;
    const period = `${formatTime(bucket.start, "minute")} – ${formatTime(end, "clock")}`;
    const spoken = known.map((series) => `${series.label} ${format(series.value(bucket))}`).join(", ");
    const mark = (selector, property) => (series) =>
      h(selector, { class: series.tone, style: { [property]: `${height(series.value(bucket))}%` } });
    return h(
      "div.column",
      {
        key: bucket.start,
        role: "img",
        "aria-label": `${period}: ${spoken}`,
        tabindex: at === buckets.length - 1 ? 0 : -1,
      },
      bars.filter((bar) => bar.value(bucket)).map(mark("i.bar", "height")),
      lines.filter((line) => line.value(bucket) > 0).map(mark("i.dot", "bottom")),
      at % labelEvery === 0 && h("span.x-label", formatTime(bucket.start, style)),
      h(
        "div.tip",
        { class: at < buckets.length / 2 ? "after" : "before" },
        h("strong", period),
        known.map((series) => legendEntry(series, format(series.value(bucket)))),
      ),
    );
  }

  function stroke(line) {
    const points = buckets.map((bucket, at) => {
      if (line.value(bucket) === undefined) return "";
      const continues = at > 0 && line.value(buckets[at - 1]) !== undefined;
      return `${continues ? "L" : "M"}${at + 0.5} ${100 - height(line.value(bucket))}`;
    });
    return h("path", { class: line.tone, d: points.join("") });
  }

  return h(
    "div.chart",
    h(
      "div.y-axis",
      { "aria-hidden": true },
      [top, top / 2, 0].map((value) => h("span", value ? highest > 0 && tick(value) : "0")),
    ),
    h(
      "div.plot",
      { onkeydown: moveAlong },
      buckets.map(column),
      highest > 0
        ? h(
            "svg",
            { viewBox: `0 0 ${buckets.length} 100`, preserveAspectRatio: "none", "aria-hidden": true },
            lines.map(stroke),
          )
        : h("p.muted", blank),
    ),
  );
}

export function legendEntry({ label, tone }, value) {
  return h("span.legend-entry", h("i", { class: tone }), label, h("b", value));
}

/** A row of tiny bars, with no axis. */
export function sparkline(buckets, valueOf) {
  const values = buckets.map(valueOf);
  const top = Math.max(1, ...values);
  const bar = (value) => h("i", { style: { height: `${(100 * value) / top}%` } });
  return h("span.sparkline", { "aria-hidden": true }, values.map(bar));
}

/** A round number whose half is round too. */
function roundedUp(value) {
  const scale = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  const steps = scale > 1 ? [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10] : [2, 4, 6, 8, 10];
  return steps.map((step) => step * scale).find((top) => top >= value);
}

function moveAlong({ key, target }) {
  if (key === "ArrowLeft") target.previousElementSibling?.focus();
  if (key === "ArrowRight" && target.nextElementSibling?.matches(".column"))
    target.nextElementSibling.focus();
}
