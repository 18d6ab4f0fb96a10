/** Writing JSON without the silent losses of `JSON.stringify`. */

import { kindOf } from "./runtime.js";

/** A payload that is JSON already. It is delivered as written: spacing, key order and digits. */
export class RawJSON {
  constructor(readonly text: string) {
    JSON.parse(text); // The text is spliced into a request, so it has to be exactly one value.
  }

  /** @internal */
  toJSON(): never {
    throw new TypeError("A RawJSON must be a whole field of the request, not a part of one.");
  }
}

/** What a value is after a trip through JSON: a Date is a string, and no value at all is `null`. */
export type AsJSON<T> = unknown extends T ? T : T extends void ? null : Member<T>;
type Member<T> = T extends { toJSON(): infer Written }
  ? Written
  : T extends object
    ? { [Key in keyof T]: Member<T[Key]> }
    : T;

/**
 * Throws a TypeError for what `JSON.stringify` would turn into `null` or `{}`, or leave out.
 *
 * With `exact`, it also refuses what would be read back as another type, such as a Date.
 */
export function stringify(value: unknown, name: string, { exact = false } = {}): string {
  if (value instanceof RawJSON) return value.text;
  function check(this: Record<string, unknown>, key: string, written: unknown): unknown {
    const becomesNull = exact && Array.isArray(this) && this[key] === undefined;
    const what = becomesNull ? "undefined" : unsendable(this[key], exact ? this[key] : written);
    if (what) throw new TypeError(`${name}: ${what}${key && ` at "${key}"`} cannot be sent as JSON.`);
    return written;
  }
  return JSON.stringify(value, check) ?? "null";
}

/** `written` is what the value's `toJSON` gave, if it has one, or else the value. */
function unsendable(value: unknown, written: unknown): string | undefined {
  if (value instanceof Date && written === null) return "an invalid Date";
  if (typeof written === "number") return Number.isFinite(written) ? undefined : String(written);
  if (["function", "symbol", "bigint"].includes(typeof written)) return `a ${typeof written}`;
  if (typeof written !== "object" || written === null || Array.isArray(written)) return undefined;
  // A Map, a Set, a Promise, an Error or bytes hold more than their properties show.
  if (kindOf(written) !== "Object") return `a ${kindOf(written)}`;
  return hasOnlyGetters(written) ? `a ${written.constructor.name} that has only getters` : undefined;
}

/** Such an instance keeps its state in private fields. */
function hasOnlyGetters(value: object): boolean {
  return Object.keys(value).length === 0 && hasGetters(Object.getPrototypeOf(value));
}

/** The last of a chain is a realm's `Object.prototype`, whose `__proto__` does not count. */
function hasGetters(prototype: object | null): boolean {
  const parent = prototype && Object.getPrototypeOf(prototype);
  if (!parent) return false;
  return (
    Object.values(Object.getOwnPropertyDescriptors(prototype)).some((each) => each.get) || hasGetters(parent)
  );
}

export function parseObject(body: Uint8Array): object | undefined {
  try {
    const parsed: unknown = JSON.parse(new TextDecoder().decode(body));
    return parsed && typeof parsed === "object" && !Array.isArray(parsed) ? parsed : undefined;
  } catch {
    return undefined;
  }
}
