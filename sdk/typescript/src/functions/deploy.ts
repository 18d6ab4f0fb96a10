/** Keeping an app's schedules in step with its `cron` functions. */

import { BadRequestError, NotFoundError, WorklyError } from "../errors.js";
import type { Schedule, ScheduleSettings } from "../generated/types.js";
import { isCall, scheduleName, writeCall } from "./format.js";
import type { Definition, Home } from "./task-function.js";

/** The names of the schedules that a deploy puts, and of those that it deletes. */
export interface Deployment {
  put: string[];
  deleted: string[];
}

export async function deploy(
  home: Home,
  definitions: Iterable<Definition>,
  dryRun: boolean,
): Promise<Deployment> {
  const { schedules } = home.client();
  const wanted = wantedSchedules(home, definitions);
  const existing = await schedules.list();
  // What is likely to be refused is asked first, so that no deploy is left half done for that.
  const foreign = existing.find((each) => wanted.has(each.name) && !isOwn(home, each));
  if (foreign) {
    throw new WorklyError(
      `The schedule ${foreign.name} exists, and is not this app's. Delete it, or rename one.`,
    );
  }
  for (const [name, { cron, timezone }] of wanted) {
    await naming(name, schedules.previewCron(cron, { timezone }));
  }
  const gone = existing.filter((each) => !wanted.has(each.name) && isOwn(home, each));
  const deployment = { put: [...wanted.keys()], deleted: gone.map(({ name }) => name) };
  if (dryRun) return deployment;

  for (const [name, settings] of wanted) await naming(name, schedules.put(name, settings));
  for (const name of deployment.deleted) {
    await schedules.delete(name).catch((error) => {
      if (!(error instanceof NotFoundError)) throw error; // Each replica may deploy as it starts.
    });
  }
  return deployment;
}

function naming(schedule: string, call: Promise<unknown>): Promise<unknown> {
  return call.catch((error) => {
    throw error instanceof BadRequestError
      ? new BadRequestError(400, error.code, `${schedule}: ${error.message}`)
      : error;
  });
}

function wantedSchedules(home: Home, definitions: Iterable<Definition>): Map<string, ScheduleSettings> {
  const wanted = new Map<string, ScheduleSettings>();
  for (const { name, schedule, fields } of definitions) {
    if (!schedule.cron) continue;
    const { headers, maxAttempts, timeoutSeconds, onComplete } = fields;
    const shared = { ...home.address, headers, maxAttempts, timeoutSeconds, onComplete };
    const payload = writeCall(home.name, name);
    wanted.set(scheduleName(home.name, name), { ...schedule, cron: schedule.cron, ...shared, payload });
  }
  return wanted;
}

function isOwn(home: Home, { name, payload }: Schedule): boolean {
  return isCall(payload) && payload.app === home.name && scheduleName(home.name, payload.function) === name;
}
