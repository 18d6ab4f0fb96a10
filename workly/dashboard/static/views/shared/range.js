// The stretch of time that a page's charts cover, and the chart of outcomes that two pages share.
import { h } from "../../core/dom.js";
import { watch } from "../../core/resources.js";
import { choice, here, route } from "../../core/router.js";
import { compact, count, percent, sum } from "../../text/numbers.js";
import { tile } from "../../ui/blocks.js";
import { chart, legendEntry } from "../../ui/chart.js";
import { segments } from "../../ui/controls.js";

const RANGES = { "1h": "last hour", "24h": "last 24 hours", "7d": "last 7 days" };
const SUCCEEDED = { label: "Succeeded", tone: "good", value: (bucket) => bucket.succeeded };
const FAILED = { label: "Failed", tone: "bad", value: (bucket) => bucket.failed };

export const range = () => choice("range", Object.keys(RANGES), "1h");
export const rangeInWords = () => RANGES[range()];
export const watchChart = (path) => watch(path, { range: range() }, { every: 5000 });

export function rangePicker() {
  const options = Object.keys(RANGES).map((name) => [name, name]);
  return segments("Time range", options, range(), (name) => here({ ...route.query, range: name }));
}

/** `created` reads from a bucket how many tasks were enqueued in it. */
export function outcomesChart(series, created) {
  const enqueued = { label: "Enqueued", tone: "accent", value: created };
  const total = (each) => legendEntry(each, count(sum(series.buckets, each.value)));
  const blank = `Nothing happened in the ${rangeInWords()}.`;
  return [
    chart(series, { bars: [FAILED, SUCCEEDED], lines: [enqueued], format: count, tick: compact, blank }),
    h("div.legend", [SUCCEEDED, FAILED, enqueued].map(total)),
  ];
}

export function successTile(series) {
  const [succeeded, failed] = [SUCCEEDED, FAILED].map(({ value }) => sum(series?.buckets ?? [], value));
  const ended = succeeded + failed;
  return tile("Success rate", ended ? percent(succeeded, ended) : "–", { note: rangeInWords() });
}
