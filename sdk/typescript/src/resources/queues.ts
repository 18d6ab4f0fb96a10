import { filters } from "../encoding.js";
import type * as T from "../generated/types.js";
import { Resource, type QueryOf } from "../transport.js";

export class Queues extends Resource {
  /** Every queue, by name, with its counts. */
  async list(): Promise<T.Queue[]> {
    return (await this.listPage()).queues;
  }

  /** One page of `list`. With no limit, that is all the rest. */
  listPage(query: QueryOf<"GET /queues"> = {}): Promise<T.QueuePage> {
    return this.api.call("GET /queues", { query });
  }

  /** One queue, with its counts. */
  get(name: string): Promise<T.Queue> {
    return this.api.call("GET /queues/{queue}", { path: [name] });
  }

  /** Creates a queue or replaces its settings. Those left out go back to their defaults. */
  put(name: string, settings: T.QueueSettings = {}): Promise<T.Queue> {
    return this.api.call("PUT /queues/{queue}", { path: [name], body: settings });
  }

  /** Changes these settings and keeps the others. `null` resets one, inside `lanes` too. */
  patch(name: string, changes: T.QueuePatch): Promise<T.Queue> {
    return this.api.call("PATCH /queues/{queue}", { path: [name], body: changes });
  }

  /** Deletes a queue with all its tasks. */
  delete(name: string): Promise<void> {
    return this.api.call("DELETE /queues/{queue}", { path: [name] });
  }

  /** Starts no more attempts. Enqueuing still works. */
  pause(name: string): Promise<T.Queue> {
    return this.api.call("POST /queues/{queue}/pause", { path: [name] });
  }

  /** Ends a pause or an auto-pause. */
  resume(name: string): Promise<T.Queue> {
    return this.api.call("POST /queues/{queue}/resume", { path: [name] });
  }

  /** Failed tasks, grouped by their last error, biggest group first. */
  async failures(
    name: string,
    query: QueryOf<"GET /queues/{queue}/failures"> = {},
  ): Promise<T.FailureGroup[]> {
    return (await this.api.call("GET /queues/{queue}/failures", { path: [name], query })).groups;
  }

  /** Whatever is failing or stopped that no count shows: everywhere, or in one queue or lane. */
  trouble(query: QueryOf<"GET /trouble"> = {}): Promise<T.Trouble> {
    return this.api.call("GET /trouble", { query });
  }

  /** How many tasks have ended since a time (by default, seven days ago), and how. */
  activity(name: string, query: QueryOf<"GET /queues/{queue}/activity"> = {}): Promise<T.QueueActivity> {
    return this.api.call("GET /queues/{queue}/activity", { path: [name], query });
  }

  /** Counts and durations over time, for a chart. */
  series(name: string, query: QueryOf<"GET /queues/{queue}/series"> = {}): Promise<T.Series> {
    return this.api.call("GET /queues/{queue}/series", { path: [name], query });
  }

  /** Cancels every pending task, and returns how many there were. */
  async cancelPending(name: string): Promise<number> {
    return (await this.api.call("POST /queues/{queue}/cancel-pending", { path: [name] })).cancelled;
  }

  /** Replays every failed task, or those with exactly this error, and returns how many there were. */
  async retryFailed(name: string, query: QueryOf<"POST /queues/{queue}/retry-failed"> = {}): Promise<number> {
    if (query.lastError === "") throw new TypeError("The filter lastError is empty, which would replay all.");
    const call = { path: [name], query: filters(query) };
    return (await this.api.call("POST /queues/{queue}/retry-failed", call)).retried;
  }

  /** Replays the failed tasks that match, oldest first, spread evenly over `spreadSeconds`. */
  async retryTasks(name: string, matching: T.BulkRetry = {}): Promise<T.Retried> {
    const call = { path: [name], body: filters(matching), repeatable: !!matching.dryRun };
    return this.api.call("POST /queues/{queue}/tasks:retry", call);
  }

  /** Cancels the pending tasks that match. */
  async cancelTasks(name: string, matching: T.BulkCancel = {}): Promise<T.Cancelled> {
    const call = { path: [name], body: filters(matching), repeatable: !!matching.dryRun };
    return this.api.call("POST /queues/{queue}/tasks:cancel", call);
  }
}
