/** `ctx.map`: one group of tasks, and their results. Any delivery may carry on where another stopped. */

import type { Workly } from "../client.js";
import { TaskFailed } from "../errors.js";
import type { Group } from "../generated/types.js";
import type { Checkpoints } from "./checkpoints.js";
import type { Delivery } from "./delivery.js";
import { Suspend } from "./execution.js";
import { taskFailed } from "./handle.js";
import type { QueuedTask, TaskFunction } from "./task-function.js";

const SET_BY_MAP = ["idempotencyKey", "debounceKey", "groupId"] as const;

/** `names` are the checkpoints for the id of the group, and for the number of items. */
export async function mapInGroup(
  delivery: Delivery,
  checkpoints: Checkpoints,
  names: Record<"group" | "items", string>,
  task: TaskFunction<unknown, unknown>,
  items: unknown[],
): Promise<unknown[]> {
  // Before the group is made, so that a bad item leaves no open group behind.
  const calls = await Promise.all(items.map((item) => task.toTask(item)));
  const clashing = SET_BY_MAP.find((field) => calls[0]?.[field] !== undefined);
  if (clashing) throw new TypeError(`A function that is mapped cannot have ${clashing}.`);
  const { groups } = delivery.client();
  const create = () => groups.create({ name: task.name });
  const groupId = (await checkpoints.once(
    names.group,
    async () => (await delivery.ask(create)).id,
  )) as string;
  // The group's own total falls when a queue is deleted.
  const count = (await checkpoints.once(names.items, () => items.length)) as number;
  return delivery.ask(async () => {
    let group = await groups.get(groupId).catch((error) => {
      throw error.code === "group_not_found" ? new TaskFailed(groupId, "is gone, with its results.") : error;
    });
    if (group.status === "open") group = await fill(delivery.client(), groupId, calls);
    if (group.status === "running") throw new Suspend(undefined, `group/${groupId}`);
    return resultsInOrder(delivery.client(), groupId, Math.max(count, group.total));
  });
}

/** The keys make it safe to repeat after an attempt that died half way. */
async function fill(client: Workly, groupId: string, calls: QueuedTask[]): Promise<Group> {
  const members = calls.map(({ queue, traceparent, ...call }, index) => ({
    ...call,
    groupId,
    idempotencyKey: `${groupId}:${index}`,
  }));
  const [first] = calls;
  if (first) await client.tasks.enqueueMany(first.queue, members, { traceparent: first.traceparent });
  return client.groups.close(groupId);
}

async function resultsInOrder(client: Workly, groupId: string, total: number): Promise<unknown[]> {
  const results = new Map<string | undefined, unknown>();
  for await (const each of client.groups.results(groupId)) {
    if (each.state !== "succeeded" || each.resultTruncated) throw taskFailed(each.taskId, each);
    results.set(each.idempotencyKey, each.result ?? null);
  }
  return Array.from({ length: total }, (_, index) => {
    const key = `${groupId}:${index}`;
    if (!results.has(key)) throw new TaskFailed(groupId, `no longer has the task for item ${index}.`);
    return results.get(key);
  });
}
