/** Polling a task or a run until it ends. */

import { APIConnectionError, APIError, WaitTimeoutError } from "./errors.js";
import type { Run, Task, WorkflowRun } from "./generated/types.js";
import { pause } from "./runtime.js";

export interface WaitOptions {
  /** In seconds. Defaults to 60; `null` waits for ever. */
  timeout?: number | null;
}

const FIRST_POLL_SECONDS = 0.02;
const SLOWEST_POLL_SECONDS = 1;

type Waitable = Task | Run | WorkflowRun;

function stateOf(work: Waitable): string {
  return "state" in work ? work.state : work.status;
}

export function hasEnded(work: Waitable): boolean {
  return !["pending", "running"].includes(stateOf(work));
}

export async function untilEnded<Work extends Waitable>(
  fetchWork: () => Promise<Work>,
  { timeout = 60 }: WaitOptions,
): Promise<Work> {
  const secondsLeft = countdown(timeout);
  let work = await fetchWork();
  for (let poll = FIRST_POLL_SECONDS; !hasEnded(work); poll = Math.min(poll * 1.5, SLOWEST_POLL_SECONDS)) {
    if (secondsLeft() <= 0) throw timedOut(work, timeout);
    await pause(Math.min(poll, secondsLeft()));
    work = await despiteOutages(fetchWork, secondsLeft);
  }
  return work;
}

/** A restart of the server must not end a wait. A wrong URL should, so this is not for its first call. */
export async function despiteOutages<T>(call: () => Promise<T>, secondsLeft: () => number): Promise<T> {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      if (secondsLeft() <= 0 || !isOutage(error)) throw error;
    }
    await pause(Math.min(SLOWEST_POLL_SECONDS, secondsLeft()));
  }
}

/** Whether the same call may well succeed later. */
export function isOutage(error: unknown): boolean {
  if (error instanceof APIError) return error.status === 429 || error.status >= 500;
  return error instanceof APIConnectionError;
}

/** Gives a function that says how many of these seconds are left. */
export function countdown(seconds: number | null): () => number {
  const deadlineMs = performance.now() + (seconds ?? Infinity) * 1000;
  return () => Math.max(0, deadlineMs - performance.now()) / 1000;
}

export function timedOut(work: Waitable, timeoutSeconds: number | null): WaitTimeoutError {
  const cause = "lastError" in work ? ` Its last error was: ${work.lastError}` : "";
  return new WaitTimeoutError(`${work.id} is still ${stateOf(work)} after ${timeoutSeconds} s.${cause}`);
}
