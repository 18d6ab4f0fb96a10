// A form's headers, as lines of text. They often hold credentials, so saved ones follow a request to another
// host only if the user says so.
//
// The fields are `headers` and `url` or `target`. A `prefix` such as "on_complete." goes before each name.

export function headerLines(headers = {}) {
  return Object.entries(headers)
    .map(([name, value]) => `${name}: ${value}`)
    .join("\n");
}

export function headersField(form, label, prefix = "") {
  const move = moveOf(form, prefix);
  return [
    form.lines(`${prefix}headers`, label, { rows: 2, placeholder: "Name: value", hint: "One on each line." }),
    move &&
      form.checkbox(move.consent, `Send these headers to ${move.to}`, `They were saved for ${move.from}.`),
  ];
}

/** The headers as the API takes them. Throws an error about their field if they cannot be sent as typed. */
export function headersOf(form, prefix = "") {
  const refusal = (reason) => new Error(`${prefix}headers: ${reason}`);
  const move = moveOf(form, prefix);
  if (move && !form.values[move.consent]) {
    throw refusal(`these were saved for ${move.from}. Remove them, or confirm that ${move.to} may have them`);
  }
  const [headers, lowered] = [new Map(), new Set()];
  for (const line of linesOf(form.values[`${prefix}headers`])) {
    const colon = line.indexOf(":");
    if (colon < 1) throw refusal(`expected "Name: value", not "${line}"`);
    const name = line.slice(0, colon).trim();
    // The API takes two names that differ in case, so a saved request may have them.
    if (lowered.has(name.toLowerCase()) && form.changed(`${prefix}headers`)) {
      throw refusal(`${name} is given twice. Put its values on one line, with commas between them`);
    }
    // Only what HTTP itself would strip.
    headers.set(name, line.slice(colon + 1).replace(/^[ \t]+|[ \t]+$/g, ""));
    lowered.add(name.toLowerCase());
  }
  return Object.fromEntries(headers);
}

const linesOf = (text = "") => text.split("\n").filter((line) => line.trim());

/** `{ from, to, consent }` if a saved header would go somewhere new. `consent` names the box to tick. */
function moveOf({ opened, initial, values }, prefix) {
  const destinationOf = (each) => each[`${prefix}target`]?.trim() || originOf(each[`${prefix}url`]);
  const secretsOf = (each) =>
    linesOf(each[`${prefix}headers`])
      .filter((line) => !/^content-type:/i.test(line)) // Workly adds this one, and it is no secret.
      .map((line) => line.slice(line.indexOf(":") + 1).trim());
  const to = destinationOf(values);
  const alreadyThere = destinationOf(initial) === to ? secretsOf(initial) : [];
  const moving = secretsOf(values).filter((value) => !alreadyThere.includes(value));
  // Someone else may have moved the request since the form was opened.
  const from = [initial, opened]
    .filter((each) => secretsOf(each).some((value) => moving.includes(value)))
    .map(destinationOf)
    .find((destination) => destination && destination !== to);
  return from && to && { from, to, consent: `${prefix}headers-to-${encodeURIComponent(to)}` };
}

/** Read as text, since the server takes some URLs that a browser does not. */
function originOf(url = "") {
  const [, scheme, host] = url.trim().match(/^(https?:\/\/)(?:[^/?#]*@)?([^/?#]+)/i) ?? [];
  return host && (scheme + host).toLowerCase();
}
