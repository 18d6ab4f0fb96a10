// Follows the server's stream of change events while someone is signed in and the tab is visible.
import { connection, open } from "./api.js";
import { redraw } from "./frame.js";
import { noteChange, refreshNow } from "./resources.js";
import { session } from "./session.js";

const RECONNECT_MS = 2000;
// The server sends a heartbeat every 15 seconds.
const SILENCE_MS = 40_000;

let following = null;
let endedAt = -Infinity;
let streaming = false;

/** "live", "lost", or "polling" when requests work but the stream does not, as behind some proxies. */
export function liveness() {
  if (connection.lostAt) return "lost";
  return streaming ? "live" : "polling";
}

/** Opens or closes the stream as needed. Called after each frame. */
export function followChanges() {
  if (!streaming) noteChange(); // With no word from the server, anything may have changed.
  if (!session.role || document.hidden) following?.abort();
  else if (!following && performance.now() - endedAt >= RECONNECT_MS) follow();
}

async function follow() {
  const controller = (following = new AbortController());
  const wasLost = connection.lostAt;
  const watchdog = () => setTimeout(() => controller.abort(), SILENCE_MS);
  let silence = watchdog();
  try {
    // EventSource cannot send the API key.
    const response = await open("GET", "/events", { signal: controller.signal });
    if (wasLost) refreshNow();
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let unread = "";
    for (let chunk; !(chunk = await reader.read()).done;) {
      clearTimeout(silence);
      silence = watchdog();
      const lines = (unread + chunk.value).split("\n");
      unread = lines.pop();
      if (lines.some((line) => line.startsWith("event:"))) noteChange();
      if (!streaming) redraw();
      streaming = true;
    }
  } catch {
    // However it ended, a later frame opens it again.
  }
  clearTimeout(silence);
  following = null;
  streaming = false;
  endedAt = controller.signal.aborted ? -Infinity : performance.now();
  redraw();
}
