// Writes a request as a curl command that is safe to paste into a shell, whatever the request holds.
import { WORKSPACE } from "../core/urls.js";
import { toBase64 } from "./base64.js";

// A terminal acts on control characters even inside quotes, and invisible ones could disguise a command.
const UNPRINTABLE = /[^\P{Cc}\n]|\p{Cf}/gu;
// Inside single quotes fish also reads a backslash that stands before a quote or another backslash.
const NEEDS_ESCAPE = /'|\\(?=['\\]|$)/g;
// A long body goes through a pipe, since the system limits the size of an argument.
const LONGEST_ARGUMENT = 16_384;

// What Workly escapes in a URL, as in delivery/urls.py. curl would send these bytes raw, or refuse them.
const URL_PARTS = /^(https?:\/\/)(?:([^/?#]*)@)?([^/?#]*)([^?#]*)([^#]*)/i;
const ESCAPED_IN_USER = /[^\w.~%:-]/gu;
const ESCAPED_IN_PATH = /[^\w.~/%:@!$&'()*+,;=[\]-]/gu;
const ESCAPED_IN_QUERY = /[^!-~]/gu;
const METHODS_WITH_BODY = ["POST", "PUT", "PATCH"];

const utf8 = (text) => [...new TextEncoder().encode(text)];
const octal = (text) =>
  utf8(text)
    .map((byte) => `\\${byte.toString(8).padStart(3, "0")}`)
    .join("");
function quote(text) {
  const escaped = text.replace(NEEDS_ESCAPE, "'\\$&'");
  return `'${escaped.replace(UNPRINTABLE, (character) => `'"$(printf '${octal(character)}')"'`)}'`;
}

function asSent(url) {
  const [, scheme, user, host, path, query] = url.match(URL_PARTS);
  const percent = (character) =>
    utf8(character)
      .map((byte) => `%${byte.toString(16).padStart(2, "0").toUpperCase()}`)
      .join("");
  return [
    scheme.toLowerCase(),
    user ? `${user.replace(ESCAPED_IN_USER, percent)}@` : "",
    host.toLowerCase(),
    path.replace(ESCAPED_IN_PATH, percent),
    query.replace(ESCAPED_IN_QUERY, percent),
  ].join("");
}

/** Workly's Host keeps a port that the URL spells out. curl would drop the scheme's default one. */
function hostWithDefaultPort(url) {
  const [, scheme, , host] = url.match(URL_PARTS);
  const port = scheme.toLowerCase() === "https://" ? 443 : 80;
  if (Number(host.match(/:(\d+)$/)?.[1]) !== port) return null;
  return URL.canParse(scheme + host) ? `${new URL(scheme + host).hostname}:${port}` : host;
}

/** The options that make curl's own headers the same as Workly's. */
function ownHeaders(method, url, headers, hasBody) {
  const host = hostWithDefaultPort(url);
  const lacks = (name) => !Object.keys(headers).some((each) => each.toLowerCase() === name);
  return [
    host && lacks("host") && `-H ${quote(`Host: ${host}`)}`,
    lacks("accept") && "-H 'Accept:'",
    lacks("accept-encoding") && "-H 'Accept-Encoding: gzip' --compressed",
    hasBody && lacks("content-type") && "-H 'Content-Type:'",
    hasBody && lacks("expect") && "-H 'Expect:'",
    !hasBody && METHODS_WITH_BODY.includes(method) && "-H 'Content-Length: 0'",
  ].filter(Boolean);
}

/** `request` has the shape of the API's delivery preview. */
export function curlCommand({ method, url, headers, body, body_base64 }) {
  const plain = !body_base64 && body.length <= LONGEST_ARGUMENT && body.search(UNPRINTABLE) < 0;
  const lines = [
    `curl --http1.1 --globoff --path-as-is -X ${method} ${quote(asSent(url))}`,
    // To curl, "Name:" removes a header and "Name;" sends it empty.
    ...Object.entries(headers).map(
      ([name, value]) => `-H ${quote(value ? `${name}: ${value}` : `${name};`)}`,
    ),
    ownHeaders(method, url, headers, Boolean(body || body_base64)).join(" "),
  ].filter(Boolean);
  if (!plain) {
    lines.unshift(`printf %s ${quote(body_base64 ?? toBase64(body))} | base64 -d |`);
    lines.push("--data-binary @-");
  } else if (body) {
    lines.push(`--data-raw ${quote(body)}`);
  }
  return lines.join(" \\\n  ");
}

/** The command that enqueues a task, for someone who has none yet. */
export function enqueueCommand(apiUrl, task, { withKey }) {
  return [
    `curl ${quote(`${apiUrl}/queues/hello/tasks`)}`,
    ...(withKey ? ['-H "Authorization: Bearer $WORKLY_API_KEY"'] : []),
    ...(WORKSPACE ? [`-H 'Workly-Workspace: ${WORKSPACE}'`] : []),
    `-d ${quote(JSON.stringify(task))}`,
  ].join(" \\\n  ");
}
