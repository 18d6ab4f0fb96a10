// Writes a request as a curl command that is safe to paste into a shell, whatever the request holds.

// A terminal acts on control characters even inside quotes, and invisible ones could disguise a command.
const UNPRINTABLE = /[^\P{Cc}\n]|\p{Cf}/gu;
// Inside single quotes fish also reads a backslash that stands before a quote or another backslash.
const NEEDS_ESCAPE = /'|\\(?=['\\]|$)/g;
// A long body goes through a pipe, since the system limits the size of an argument.
const LONGEST_ARGUMENT = 16_384;

const utf8 = (text) => [...new TextEncoder().encode(text)];
const octal = (text) =>
  utf8(text)
    .map((byte) => `\\${byte.toString(8).padStart(3, "0")}`)
    .join("");
const toBase64 = (text) =>
  btoa(
    utf8(text)
      .map((byte) => String.fromCharCode(byte))
      .join(""),
  );

function quote(text) {
  const escaped = text.replace(NEEDS_ESCAPE, "'\\$&'");
  return `'${escaped.replace(UNPRINTABLE, (character) => `'"$(printf '${octal(character)}')"'`)}'`;
}

/** `request` has the shape of the API's delivery preview. */
export function curlCommand({ method, url, headers, body, body_base64 }) {
  const plain = !body_base64 && body.length <= LONGEST_ARGUMENT && body.search(UNPRINTABLE) < 0;
  const lines = [
    `curl --globoff --path-as-is -X ${method} ${quote(url.replaceAll(" ", "%20"))}`,
    // To curl, "Name:" removes a header and "Name;" sends it empty.
    ...Object.entries(headers).map(
      ([name, value]) => `-H ${quote(value ? `${name}: ${value}` : `${name};`)}`,
    ),
  ];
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
    `-d ${quote(JSON.stringify(task))}`,
  ].join(" \\\n  ");
}
