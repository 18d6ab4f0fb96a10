/** The ways in which a delivery of a function can end. */

import { stringify } from "../json.js";
import { kindOf, toBytes } from "../runtime.js";

const MAX_RESULT_BYTES = 1024 * 1024;
const LONGEST_SNOOZE_SECONDS = 365 * 24 * 3600;

/** Throw it to fail the task now, with no more attempts. */
export class Fail extends Error {
  override name = "Fail";
}

/** Throw it to come back later, spending no attempt. */
export class Snooze extends Error {
  override name = "Snooze";

  constructor(readonly seconds: number) {
    super(`Come back in ${seconds} s.`);
    checkDuration("A snooze", seconds);
  }
}

export interface Suspension {
  kind: "suspended";
  snoozeSeconds?: number;
  resumeOn?: string;
}

export interface Failure {
  kind: "failed";
  /** What failures are grouped by. */
  error: string;
  details: string;
  retry: boolean;
}

/** "stale" means that the task was cancelled, or that Workly has given this attempt up. */
export type Outcome = { kind: "returned"; json: string } | Failure | Suspension | { kind: "stale" };

export function checkDuration(what: string, seconds: number): void {
  if (!Number.isFinite(seconds)) throw new TypeError(`${what} must be a number of seconds, not ${seconds}.`);
}

/** A longer sleep is made of several suspensions. */
export function suspension(seconds: number | undefined, resumeOn?: string): Suspension {
  if (seconds === undefined) return { kind: "suspended", resumeOn };
  const bounded = Math.min(Math.max(seconds, 0), LONGEST_SNOOZE_SECONDS);
  return { kind: "suspended", snoozeSeconds: Math.ceil(bounded * 1000) / 1000, resumeOn };
}

/** Running the code again would repeat its effects, and give a value that can be kept no better. */
export function keepable(value: unknown, name: string): string {
  let json: string;
  try {
    json = stringify(value, name);
  } catch (cause) {
    throw new Fail((cause as Error).message, { cause });
  }
  if (toBytes(json).length > MAX_RESULT_BYTES) throw new Fail(`${name} is larger than 1 MiB.`);
  return json;
}

export function thrown(error: unknown): Failure | Suspension {
  if (error instanceof Snooze) return suspension(error.seconds);
  if (!(error instanceof Error))
    return { kind: "failed", error: "Error", details: asText(error), retry: true };
  // A subclass that sets no name of its own inherits one.
  const name = typeof error.name === "string" ? error.name : "Error";
  return {
    kind: "failed",
    error: (["Error", "Fail", ""].includes(name) && error.constructor.name) || name || "Error",
    details: `${asText(error.message)}\n\n${asText(error.stack ?? "")}`,
    retry: !(error instanceof Fail),
  };
}

/** Anything can be thrown, and `String` refuses an object that has no prototype. */
function asText(value: unknown): string {
  try {
    return String(value);
  } catch {
    return `a ${kindOf(value as object)}`;
  }
}
