// The retry policy, which queues and schedules both have.
import { SECOND, span } from "../../text/time.js";
import { fieldRow } from "../../ui/form.js";

export const POLICY_FIELDS = [
  "max_attempts",
  "timeout_seconds",
  "min_backoff_seconds",
  "max_backoff_seconds",
  "backoff_multiplier",
  "retry_on_4xx",
];

export const seconds = (number) => span(number * SECOND);

export function policyFacts(policy) {
  const [shortest, longest] = [policy.min_backoff_seconds, policy.max_backoff_seconds].map(seconds);
  return [
    ["Attempts", `Up to ${policy.max_attempts}`],
    ["Timeout", seconds(policy.timeout_seconds)],
    ["Backoff", `${shortest} to ${longest}, ×${policy.backoff_multiplier}`],
    ["Retried 4xx", policy.retry_on_4xx ? "All" : "408 and 429"],
  ];
}

export function policyFields(form) {
  const number = (name, label) => form.number(name, label, { placeholder: "Default" });
  return [
    fieldRow(number("max_attempts", "Most attempts"), number("timeout_seconds", "Timeout (seconds)")),
    fieldRow(
      number("min_backoff_seconds", "Shortest backoff (seconds)"),
      number("max_backoff_seconds", "Longest backoff (seconds)"),
      number("backoff_multiplier", "Backoff multiplier"),
    ),
    form.checkbox("retry_on_4xx", "Retry every 4xx answer", "Otherwise only 408 and 429 are retried."),
  ];
}
