// One queue, in the order that an incident needs: what is wrong, how it has been, then the detail.
import { h } from "../../core/dom.js";
import { watch } from "../../core/resources.js";
import { here, route } from "../../core/router.js";
import { pathOfId, queuePath } from "../../core/urls.js";
import { count, plural } from "../../text/numbers.js";
import { age, duration } from "../../text/time.js";
import { pauseButton } from "../../ui/actions.js";
import { badge, flowState } from "../../ui/badges.js";
import { card, facts, loaded, notice, page, pageAbout, when } from "../../ui/blocks.js";
import { chart, legendEntry } from "../../ui/chart.js";
import { action, link } from "../../ui/controls.js";
import { openCancel } from "../shared/bulk.js";
import { openEnqueue } from "../shared/enqueue.js";
import { hasUnfinished, watchOutages } from "../shared/outages.js";
import { policyFacts, seconds } from "../shared/policy.js";
import { outcomesChart, rangeInWords, rangePicker, successTile, watchChart } from "../shared/range.js";
import { isBehind, statTiles } from "../shared/stats.js";
import { reasonsForWaiting, watchTrouble } from "../shared/trouble.js";
import { tasksCard } from "../work/list.js";
import { failuresCard, retryingCard } from "./failures.js";
import { lanesCard, noSuchLane, watchChosenLane } from "./lanes.js";

const DURATIONS = [
  { label: "p50", tone: "accent", value: (bucket) => bucket.p50_duration_ms },
  { label: "p95", tone: "warn", value: (bucket) => bucket.p95_duration_ms },
];

export function queuePage(name) {
  const path = queuePath(name);
  return pageAbout(watch(path), (queue) => {
    const series = watchChart(`${path}/series`);
    const { lane } = route.query;
    const scope = lane ? { lane } : {};
    const chosen = watchChosenLane(queue);
    const stats = lane ? chosen.lane?.stats : queue.stats;
    const { retrying = [], lanes = [] } = watchTrouble({ queue: name, ...scope }).data ?? {};
    return page(
      {
        title: name,
        parents: [["/", "Queues"]],
        marks: stateBadge(queue, chosen.lane),
        actions: actions(queue, path, scope),
      },
      pauseNotice(queue) ?? (!lane && outageNotice(queue)),
      lane ? laneNotice(lane, chosen) : delayNotice(queue, lanes),
      stats && h("div.tiles", statTiles(stats, path, lane), !lane && successTile(series.data)),
      stats?.failed > 0 && failuresCard(queue, scope),
      retrying.length > 0 && retryingCard(scope, retrying),
      h(
        "div.halves",
        card(
          { title: "Outcomes", tools: rangePicker() },
          loaded(series, (data) => outcomesChart(data, ({ created }) => created)),
        ),
        card({ title: "Duration", note: rangeInWords() }, loaded(series, durationChart)),
      ),
      lanesCard(queue, chosen, lanes),
      tasksCard({ queue }),
      card({ title: "Settings" }, h("div.padded.columns", facts(settingFacts(queue)))),
    );
  });
}

/** An active queue must not look well while the lane that the page is narrowed to is stopped. */
function stateBadge(queue, lane) {
  const isLaneStopped = lane && flowState(queue) === "active" && flowState(lane) !== "active";
  return isLaneStopped ? badge(flowState(lane), `lane ${flowState(lane)}`) : badge(flowState(queue));
}

function actions(queue, path, scope) {
  return [
    !queue.name.startsWith("_") &&
      action("enqueue", "Enqueue", () => openEnqueue(queue.name, scope), { icon: "send" }),
    // A lane is paused from its own row. Here, that would stop more than is shown.
    !scope.lane && pauseButton(path, queue),
    action("cancel_matching", "Cancel pending", () => openCancel(queue, scope), { icon: "close" }),
    action("patch_queue", "Settings", `${path}/settings`, { icon: "settings" }),
  ];
}

function laneNotice(name, { isUnknown }) {
  const back = link(here({ lane: null }), "Show the whole queue");
  if (isUnknown) return notice("warn", [noSuchLane(name), " ", back]);
  const only = ["Counts, tasks and actions here are for the lane ", h("bdi.strong", name), ". "];
  return notice("info", [only, "The charts are for all lanes. ", back]);
}

function delayNotice(queue, lanes) {
  if (flowState(queue) !== "active" || !isBehind(queue.stats)) return null;
  const reasons = reasonsForWaiting(queue, lanes).join(". ");
  return notice("warn", [`This queue is ${age(queue.stats.oldest_due_at)} behind. `, h("bdi", reasons), "."]);
}

function pauseNotice({ paused, paused_by, auto_paused, settings_error }) {
  if (settings_error) {
    return notice("bad", [
      ["This queue takes and sends nothing, because its stored settings cannot be read: "],
      [h("bdi.mono", settings_error), ". Replace them with ", h("code", "workly queues put"), "."],
    ]);
  }
  if (paused) {
    const by = paused_by && [", by ", h("bdi.strong", paused_by)];
    return notice("warn", ["This queue is paused", by, ". It takes new tasks, but starts no attempts."]);
  }
  if (!auto_paused) return null;
  const { since, error, probes, next_probe_at } = auto_paused;
  return notice("bad", [
    ["This queue paused itself ", when(since), ", after repeated failures: ", h("bdi.mono", error), ". "],
    [
      "It resumes when a probe succeeds. Next probe: ",
      when(next_probe_at),
      probes > 0 && `, after ${plural(probes, "failed probe")}`,
      ".",
    ],
  ]);
}

function outageNotice({ name, stats }) {
  const outage = hasUnfinished(stats) && watchOutages(name).get(name);
  if (!outage) return null;
  const { latest, streak } = outage;
  return notice("bad", [
    `The last ${plural(streak, "attempt")} failed. `,
    link(pathOfId(latest.task_id), ["The latest, ", when(latest.finished_at)]),
    [": ", h("bdi.mono", latest.error)],
  ]);
}

function durationChart(series) {
  const latest = series.buckets.findLast((bucket) => bucket.p50_duration_ms !== undefined);
  const blank = `Nothing was measured in the ${rangeInWords()}.`;
  return [
    chart(series, { lines: DURATIONS, format: duration, blank }),
    h(
      "div.legend",
      DURATIONS.map((line) => legendEntry(line, latest && duration(line.value(latest)))),
      latest && h("span.muted", "most recently"),
    ),
  ];
}

function settingFacts(queue) {
  const {
    max_concurrency,
    rate_per_second,
    auto_pause,
    lanes = {},
    standard_webhooks,
    retention = {},
  } = queue;
  const rate = (number) => number && `${number} a second`;
  const streak = (setting) => setting && `After ${plural(setting.after_failures, "failure")} in a row`;
  const period = (number) => (number === 0 ? "For ever" : number && seconds(number));
  return [
    ["Concurrency", count(max_concurrency)],
    ["Rate", rate(rate_per_second) ?? "No limit"],
    ...policyFacts(queue),
    ["Auto-pause", streak(auto_pause)],
    ["Lanes", [lanes.by_host && "One per host", lanes.ordered && "Ordered"].filter(Boolean).join(" · ")],
    ["Lane concurrency", lanes.max_concurrency],
    ["Lane rate", rate(lanes.rate_per_second)],
    ["Lane auto-pause", streak(lanes.auto_pause)],
    ["Standard Webhooks", standard_webhooks && "On"],
    ["Keeps succeeded", period(retention.succeeded_seconds)],
    ["Keeps failed", period(retention.failed_seconds)],
  ];
}
