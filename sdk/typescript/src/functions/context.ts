/** What a function gets as its second argument. */

import type { AsJSON } from "../json.js";
import { asyncLocalStorage, toBytes } from "../runtime.js";
import { isOutage } from "../waiting.js";
import { Checkpoints } from "./checkpoints.js";
import type { Delivery } from "./delivery.js";
import { Suspend, type Execution } from "./execution.js";
import { mapInGroup } from "./mapping.js";
import { checkDuration, Fail } from "./outcomes.js";
import type { TaskFunction } from "./task-function.js";

export interface Context {
  /** The id of the task, or of the schedule's run. */
  readonly taskId: string;
  readonly attempt: number;
  /** Aborts once the task is found to be cancelled, or this attempt to be given up. */
  readonly abortSignal: AbortSignal;
  /** Runs `action` and saves its result, unless one is saved. A repeated name gets a counter. */
  step<T>(name: string, action: () => T): Promise<AsJSON<Awaited<T>>>;
  /** Suspends the task. The function then runs again from the top, and passes this point. */
  sleep(name: string, seconds: number): Promise<void>;
  /** The signal's value, `true` if it has none, or `null` after `timeout` seconds. It never changes after. */
  waitFor<T = unknown>(name: string, options?: { timeout?: number }): Promise<T | null>;
  /** Enqueues a task for each item, once, and gives their results in order. Throws TaskFailed. */
  map<Input, Output>(
    name: string,
    task: TaskFunction<Input, Output>,
    items: Iterable<NoInfer<Input>>,
  ): Promise<AsJSON<Output>[]>;
  /** Shows how far the task has come, from 0 to 1. */
  progress(fraction: number, options?: { message?: string }): Promise<void>;
}

// Of a checkpoint's 200 bytes, this leaves room for a prefix and a counter.
const MAX_NAME_BYTES = 180;
const MAX_CHECKPOINT_BYTES = 200;
const MAX_MESSAGE_BYTES = 4096;

type RunningStep = { execution: Execution; checkpoint: string };

/** A file's name or a program's output may be text that Workly refuses, and must not fail the work. */
function asStored(message: string): string {
  const bytes = toBytes(message.replaceAll("\0", "\\x00")).subarray(0, MAX_MESSAGE_BYTES);
  return new TextDecoder().decode(bytes, { stream: true }); // This drops a character that was cut.
}

export function createContext(delivery: Delivery, execution: Execution): Context {
  const checkpoints = new Checkpoints(delivery);

  /** The checkpoint of the step that the caller is in. */
  function outerStep(): string | undefined {
    const step = asyncLocalStorage()?.getStore() as RunningStep | undefined;
    return step?.execution === execution ? step.checkpoint : undefined;
  }

  /** Names are taken as each call is made, so that parallel calls get the same ones in every delivery. */
  function takeName(prefix: string, name: string): string {
    const valid = typeof name === "string" && /^(?!\.{0,2}$)[^\p{Cc}\p{Cs}]+$/u.test(name);
    if (!valid || toBytes(name).length > MAX_NAME_BYTES) {
      throw new Fail(`A name must be 1 to ${MAX_NAME_BYTES} bytes of text, not ${JSON.stringify(name)}.`);
    }
    // Once the outer step is saved, this name is not taken again. A later use of it would get this value.
    const outer = outerStep();
    const checkpoint = checkpoints.takeName(prefix + (outer ? `${outer}>${name}` : name));
    if (toBytes(checkpoint).length > MAX_CHECKPOINT_BYTES) {
      throw new Fail(
        `A name must be up to ${MAX_CHECKPOINT_BYTES} bytes with its outer steps': ${checkpoint}`,
      );
    }
    return checkpoint;
  }

  function maySuspend<T>(work: () => Promise<T>): Promise<T> {
    // The reply waits for running steps, so it would wait for ever for one that has suspended.
    if (outerStep()) {
      return Promise.reject(new Fail("sleep, waitFor and map cannot be called inside a step."));
    }
    return execution.track(work);
  }

  /** The time saved under this name, which is `seconds` from the first call. */
  async function savedTimeMs(checkpoint: string, seconds: number): Promise<number> {
    const time = await checkpoints.once(checkpoint, () => new Date(Date.now() + seconds * 1000));
    return Date.parse(time as string);
  }

  return {
    taskId: delivery.id,
    attempt: delivery.attempt,
    abortSignal: execution.abortSignal,

    step: (name, action) =>
      execution.track(async () => {
        const [storage, checkpoint] = [asyncLocalStorage(), takeName("", name)];
        const run = storage ? () => storage.run({ execution, checkpoint }, action) : action;
        return (await checkpoints.once(checkpoint, run)) as never;
      }),

    sleep: (name, seconds) =>
      maySuspend(async () => {
        checkDuration("A sleep", seconds);
        const wakeAtMs = await savedTimeMs(takeName("sleep:", name), seconds);
        if (wakeAtMs > Date.now()) throw new Suspend(wakeAtMs);
      }),

    waitFor: (name, { timeout } = {}) =>
      maySuspend(async () => {
        if (timeout !== undefined) checkDuration("A timeout", timeout);
        const [deadline, answer] = [takeName("timeout:", name), takeName("wait:", name)];
        return (await checkpoints.once(answer, async () => {
          const signal = await checkpoints.signal(name);
          if (signal) {
            // A task may wake long after its timeout. Both clocks must agree, in case the server's is ahead.
            const saved = timeout === undefined ? undefined : await checkpoints.saved(deadline);
            const giveUpAt = saved?.value as string | undefined;
            const isLate =
              giveUpAt && Date.parse(giveUpAt) < Math.min(signal.createdAt.getTime(), Date.now());
            return isLate ? null : (signal.value ?? true);
          }
          const giveUpAtMs = timeout === undefined ? undefined : await savedTimeMs(deadline, timeout);
          if (giveUpAtMs !== undefined && giveUpAtMs <= Date.now()) return null;
          throw new Suspend(giveUpAtMs, `signal/${encodeURIComponent(name)}`);
        })) as never;
      }),

    map: (name, task, items) =>
      maySuspend(async () => {
        const names = { group: takeName("group:", name), items: takeName("items:", name) };
        const mapped = task as TaskFunction<unknown, unknown>;
        const run = () => mapInGroup(delivery, checkpoints, names, mapped, [...items]);
        return (await checkpoints.once(takeName("map:", name), run)) as never;
      }),

    progress: (fraction, { message } = {}) =>
      execution.track(async () => {
        const { id, attempt, resource } = delivery;
        const report = { progress: fraction, message: message && asStored(message) };
        await resource.heartbeat(id, attempt, report).catch((error) => {
          if (!isOutage(error)) throw error;
          console.warn(`workly: the progress of ${id} was not saved: ${error}`);
        });
      }),
  };
}
