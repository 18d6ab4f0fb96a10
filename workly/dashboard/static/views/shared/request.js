// The HTTP request that a task, run or schedule sends: how it is shown, and how it is edited.
import { h } from "../../core/dom.js";
import { workflowPath } from "../../core/urls.js";
import { toBase64 } from "../../text/base64.js";
import { isJson } from "../../text/json.js";
import { card } from "../../ui/blocks.js";
import { codeBlock, copyButton, headerList } from "../../ui/code.js";
import { headerLines, headersField, headersOf } from "./headers.js";
import { link } from "../../ui/controls.js";

const METHODS = ["POST", "GET", "PUT", "PATCH", "DELETE"];
const LONGEST_AS_TEXT = 32_000;

export function requestCard(request) {
  const { headers, payload, body, body_base64, on_complete } = request;
  const content = payload ?? body ?? body_base64;
  return card(
    { title: "Request" },
    h(
      "div.padded.stack",
      destination(request.method, request),
      headerList(headers),
      body_base64 && h("small.muted", "The body is binary, and is shown in base64."),
      content && codeBlock("Body", content),
      callback(on_complete),
    ),
  );
}

export function callback(on_complete) {
  return (
    on_complete && [
      h("h3", "Called when it ends"),
      destination("POST", on_complete),
      headerList(on_complete.headers ?? {}),
    ]
  );
}

/** Never a link: following it would send a request that nobody meant to. */
function destination(method, { url, target, path, workflow }) {
  return [
    workflow && h("p", "Starts the workflow ", link(workflowPath(workflow), workflow)),
    url && h("div.target.mono", h("b", method), h("bdi", url), copyButton("Copy the URL", url)),
    target && h("p.muted", "To the target ", h("bdi.mono", target), path && [" at ", h("bdi.mono", path)]),
  ];
}

/** The values that `requestFields` starts from. */
export function requestValues(request) {
  const { method = "POST", url = "", target, path, workflow, headers, payload, body, body_base64 } = request;
  return {
    method,
    url: target ? "" : url, // A target's URL is not the request's to edit.
    target,
    path,
    workflow,
    headers: headerLines(headers),
    body: payload ?? body ?? body_base64 ?? "",
    binary: Boolean(body_base64),
  };
}

export function requestFields(form, { autofocus = false } = {}) {
  if (form.initial.workflow) {
    return [
      form.text("workflow", "Workflow", { required: true }),
      form.lines("body", "Input", { rows: 5, hint: "Optional. Any JSON." }),
    ];
  }
  const bodyHint = form.values.binary
    ? "Binary, written in base64."
    : "JSON or text, sent exactly as written.";
  return [
    h(
      "div.fields.target-fields",
      form.select(
        "method",
        "Method",
        METHODS.map((method) => [method, method]),
      ),
      form.initial.target
        ? form.text("target", "Target", { required: true })
        : form.text("url", "URL", {
            autofocus,
            required: true,
            inputmode: "url",
            placeholder: "https://example.com/hook",
          }),
    ),
    form.initial.target &&
      form.text("path", "Path", { hint: "Optional. It is appended to the target's URL." }),
    headersField(form, "Headers"),
    form.lines("body", "Body", { rows: 5, hint: bodyHint }),
  ];
}

/** The API's fields for a form's request. JSON goes as `body`, which no parser touches on the way. */
export function requestOf(form) {
  const { method, url, target, path, workflow, body, binary } = form.values;
  const headers = headersOf(form);
  if (workflow) {
    if (body && !isJson(body)) throw new Error("body: this is not valid JSON.");
    return { method, headers, workflow: workflow.trim(), payload: body };
  }
  const where = target ? { target: target.trim(), path: path?.trim() || undefined } : { url: url.trim() };
  const request = { method, ...where, headers };
  if (!body) return request;
  if (binary) return { ...request, body_base64: body };

  const [, type] = Object.entries(headers).find(([name]) => name.toLowerCase() === "content-type") ?? [];
  const meantAsJson = type === undefined ? /^\s*[{[]/.test(body) : /[/+]json\s*(;|$)/i.test(type);
  if (meantAsJson && form.changed("body") && !isJson(body)) {
    throw new Error("body: this is not valid JSON. To send it as text, set Content-Type: text/plain.");
  }
  const text = withLineEndings(body, form.initial.body);
  return {
    ...request,
    // Escapes can make a text several times as long, and so too long for a request.
    ...(text.length > LONGEST_AS_TEXT ? { body_base64: toBase64(text) } : { body: text }),
    content_type: type === undefined ? typeOf(body) : undefined,
  };
}

const typeOf = (text) => (isJson(text) ? "application/json" : "text/plain; charset=utf-8");

/** A text area turns each CRLF into LF, which would break a multipart body. */
function withLineEndings(typed, saved) {
  if (!saved.includes("\r")) return typed;
  if (endsLinesWithCrlf(saved)) return typed.replace(/\r?\n/g, "\r\n");
  // With mixed endings, the text before and after the edit keeps those that it had.
  const [now, was] = [typed, saved].map((text) => text.match(/\r\n|[^]/g));
  const isSame = (at) => now.at(at) === was.at(at).replace(/\r\n?/, "\n");
  const most = Math.min(now.length, was.length);
  let head = 0;
  for (; head < most && isSame(head); head++) now[head] = was[head];
  for (let tail = 1; tail <= most - head && isSame(-tail); tail++) now[now.length - tail] = was.at(-tail);
  return now.join("");
}

const endsLinesWithCrlf = (text) => text.includes("\r\n") && !/(?<!\r)\n/.test(text);
