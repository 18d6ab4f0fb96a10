// Makes or changes a schedule, beside a preview of its timetable.
import { call } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { watchOnce } from "../../core/resources.js";
import { remember } from "../../core/router.js";
import { schedulePath } from "../../core/urls.js";
import { timeZones } from "../../text/zones.js";
import { change } from "../../ui/actions.js";
import { card, page, pageAbout } from "../../ui/blocks.js";
import { button } from "../../ui/controls.js";
import { checkUnchanged } from "../../ui/editing.js";
import { fieldRow, Form, formFooter, formSection, NAME_RULE } from "../../ui/form.js";
import { headerLines, headersField, headersOf } from "../shared/headers.js";
import { POLICY_FIELDS, policyFields } from "../shared/policy.js";
import { requestFields, requestOf, requestValues } from "../shared/request.js";
import { preview } from "./timetable.js";

export const OVERLAP = { skip: "Skip it", allow: "Run it anyway" };
export const MISSED = { skip: "Skip it", catch_up: "Run it late" };

const BLANK = { cron: "0 9 * * *", timezone: "UTC", overlap: "skip", missed: "skip" };
const PRESETS = {
  "Every 5 minutes": "*/5 * * * *",
  Hourly: "0 * * * *",
  Daily: "0 9 * * *",
  Weekdays: "0 9 * * mon-fri",
  Monthly: "0 9 1 * *",
};
const ZONES = h(
  "datalist",
  { id: "zones" },
  timeZones().map((value) => h("option", { value })),
);
const PLAIN_FIELDS = ["cron", "timezone", "overlap", "missed", ...POLICY_FIELDS];
const CALLBACK = "on_complete.";
const LIST = ["/schedules", "Schedules"];

export function newSchedulePage() {
  return page({ title: "New schedule", parents: [LIST] }, editor(BLANK));
}

export function editSchedulePage(name) {
  const path = schedulePath(name);
  return pageAbout(watchOnce(path), (schedule) =>
    page({ title: "Edit", parents: [LIST, [path, name]] }, editor(schedule)),
  );
}

function editor(schedule) {
  const form = remember("schedule", () => new Form(valuesOf(schedule)));
  const { cron, timezone } = form.values;
  return h(
    "div.with-side.editor",
    form.element(
      () => save(form),
      formSection("Timetable", !schedule.name && form.text("name", "Name", NAME_RULE), timetableFields(form)),
      formSection("Request", requestFields(form), callbackFields(form)),
      formSection("Retries", policyFields(form)),
      formFooter(
        form,
        schedule.name ? "Save" : "Create",
        schedule.name ? schedulePath(schedule.name) : LIST[0],
      ),
    ),
    card({ title: "Preview" }, h("div.padded", preview(cron.trim(), timezone.trim() || "UTC"))),
  );
}

const pick = (object, names) => Object.fromEntries(names.map((name) => [name, object[name]]));

function valuesOf(schedule) {
  const { url, target, path, headers } = schedule.on_complete ?? {};
  return {
    ...pick(schedule, ["name", ...PLAIN_FIELDS]),
    ...requestValues(schedule),
    "on_complete.url": url,
    "on_complete.target": target,
    "on_complete.path": path,
    "on_complete.headers": headerLines(headers),
  };
}

/** A callback that goes to a target is edited by that target's name. */
function callbackFields(form) {
  const hint = "Optional. It is told how each run ended.";
  return [
    form.initial["on_complete.target"]
      ? fieldRow(
          form.text("on_complete.target", "Callback target", { hint }),
          form.text("on_complete.path", "Callback path"),
        )
      : form.text("on_complete.url", "Callback URL", { hint }),
    callbackDestination(form) && headersField(form, "Callback headers", CALLBACK),
  ];
}

function callbackDestination({ values }) {
  const [url, target, path] = ["url", "target", "path"].map(
    (name) => values[CALLBACK + name]?.trim() || undefined,
  );
  return target ? { target, path } : url && { url };
}

function timetableFields(form) {
  const preset = ([label, cron]) => button(label, () => form.set("cron", cron), { kind: "small" });
  return [
    fieldRow(
      form.text("cron", "Cron expression", {
        required: true,
        class: "mono",
        hint: "Minute, hour, day, month and weekday.",
      }),
      form.text("timezone", "Time zone", { required: true, list: "zones" }),
    ),
    ZONES,
    h("div.actions", Object.entries(PRESETS).map(preset)),
    fieldRow(
      form.select("overlap", "Overlapping run", Object.entries(OVERLAP), {
        hint: "One that is due before the last has ended.",
      }),
      form.select("missed", "Missed run", Object.entries(MISSED), {
        hint: "One that was due while Workly was down.",
      }),
    ),
  ];
}

/** These decide which fields there are and what they mean, so a change to one cannot be merged. */
function sameKind(form, latest) {
  const kinds = ["target", "workflow", "binary", "on_complete.target"];
  if (kinds.every((name) => !latest[name] === !form.initial[name])) return latest;
  throw new Error("Nothing was saved: someone else has changed the kind of request. Reload the page.");
}

async function save(form) {
  const { name } = form.values;
  const path = schedulePath(name);
  // A PUT replaces whatever has the name, and brings back what was deleted.
  if (form.initial.name) await checkUnchanged(form, path, (latest) => sameKind(form, valuesOf(latest)));
  else if ((await call("GET", "/schedules")).schedules.some((schedule) => schedule.name === name)) {
    throw new Error(`name: there is already a schedule called ${name}`);
  }
  const callback = callbackDestination(form);
  const body = {
    ...pick(form.values, PLAIN_FIELDS),
    ...requestOf(form),
    timezone: form.values.timezone.trim(),
    on_complete: callback && { ...callback, headers: headersOf(form, CALLBACK) },
  };
  await change({ method: "PUT", path, body, done: `Saved ${name}.`, then: path });
}
