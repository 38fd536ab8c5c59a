// A reporter for node's test runner that writes the same records as recorder.py.
const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const { inspect } = require("node:util");

const record = (fields) => fs.appendFileSync(process.env.RUCHAT_REPORT, JSON.stringify(fields) + "\n");
const show = (value) => inspect(value, { depth: 4, breakLength: Infinity, compact: true }).slice(0, 90);
const asPath = (file = "") => (file.startsWith("file:") ? fileURLToPath(file) : file);

function explain(failure) {
  const error = failure.cause ?? failure;
  if (typeof error !== "object") return { message: String(error) };
  let message = `${error.name ?? "Error"}: ${error.message}`;
  if (/^(deep|strict|deepStrict)Equal$|^==$/.test(error.operator)) {
    const values = `expected ${show(error.expected)}, got ${show(error.actual)}`;
    message = error.generatedMessage ? values : `${error.message.split("\n")[0]}: ${values}`;
  } else if (error.generatedMessage) {
    message = message.replace(/:\n+\s*/, ": ");
  }
  return { message: message.slice(0, 4000), trace: String(error.stack ?? "").slice(-4000) };
}

module.exports = async function* (events) {
  const parents = [];
  const errors = {};
  const seconds = {};
  const seen = {};
  for await (const { type, data } of events) {
    const file = data?.file && path.resolve(asPath(data.file));
    if (type === "test:start") parents.splice(data.nesting, Infinity, data.name);
    if (type === "test:stderr") errors[file] = ((errors[file] ?? "") + data.message).slice(-8000);
    if (type === "test:stderr" || type === "test:stdout") yield data.message;
    if (type !== "test:pass" && type !== "test:fail") continue;

    const { error, duration_ms: milliseconds, type: kind } = data.details;
    const skipped = data.skip !== undefined || data.todo !== undefined;
    const outcome = skipped ? "skipped" : error ? "failed" : "passed";
    yield `${outcome}: ${data.name}\n`;
    // The watchdog sees a file's synchronous tests as one stretch, so their times add up.
    seconds[file] = (seconds[file] ?? 0) + (data.nesting ? 0 : milliseconds / 1000);
    if (path.resolve(data.name) === file) {
      const trace = errors[file] ?? "";
      record({ outcome, file, seconds: error ? 0 : seconds[file], kind: "load", hides: "own", trace });
    } else if (error ? error.failureType !== "subtestsFailed" : kind !== "suite") {
      let title = [...parents.slice(0, data.nesting), data.name].join(" > ");
      const count = (seen[file + title] = (seen[file + title] ?? 0) + 1);
      if (count > 1) title += ` #${count}`;
      const fields = error ? { ...explain(error), frames: [[file, data.line ?? 1]] } : {};
      if (kind === "suite") Object.assign(fields, { kind: "load", hides: "own" });
      record({ outcome, file, title, name: data.name, seconds: seconds[file], ...fields });
    }
  }
  record({ outcome: "end" });
};
