// Runs calls of the project's code, given as JSON.
const { readFileSync } = require("node:fs");
const { pathToFileURL } = require("node:url");
const { inspect } = require("node:util");

function agrees(got, expected) {
  if (typeof got === "number" && typeof expected === "number") {
    const places = (String(expected).split(".")[1] ?? "").length;
    return Math.abs(got - expected) < 1e-9 || (places > 1 && Number(got.toFixed(places)) === expected);
  }
  if (got === null || expected === null || typeof got !== "object" || typeof expected !== "object") {
    return got === expected;
  }
  const keys = Object.keys(expected);
  return keys.length === Object.keys(got).length && keys.every((key) => agrees(got[key], expected[key]));
}

async function prepared({ call, setup, imports }) {
  const values = [];
  for (const [name, path] of imports) {
    const module = await import(pathToFileURL(path));
    const whole = module.default;
    values.push(module[name] ?? whole?.[name] ?? (whole?.name === name ? whole : undefined));
    if (values.at(-1) === undefined) throw new Error(`${path} does not export ${name}`);
  }
  const body = `${setup.join(";\n")};\nreturn ${call}`;
  const run = new prepared.constructor(...imports.map(([name]) => name), body);
  return (keep = (value) => value) => run(...values.map(keep));
}

const shown = (value) => inspect(value, { breakLength: Infinity, compact: true, depth: 4 }).slice(0, 400);

// Null where the snippet itself is at fault.
async function observed(snippet) {
  const left = [];
  const keep = (target) =>
    typeof target !== "function"
      ? target
      : new Proxy(target, { apply: (_, self, given) => (left.push(given), target.apply(self, given)) });
  const log = console.log;
  console.log = (...said) => left.push(said);
  try {
    const value = await (await prepared(snippet))(keep);
    return { value: shown(value), effects: shown(left) };
  } catch (error) {
    const frames = [...String(error?.stack).matchAll(/(\/[^\s():]+):(\d+):\d+/g)]
      .map(([, file, line]) => ({ path: file.split(`${process.cwd()}/`)[1], line: Number(line) }))
      .filter(({ path }) => path && !path.includes("node_modules/"));
    if (!frames.length) return null;
    const source = readFileSync(frames[0].path, "utf8").split("\n")[frames[0].line - 1] ?? "";
    const locations = frames.slice(0, 8).reverse();
    return { error: String(error).slice(0, 400), is_deliberate: /\bthrow\b/.test(source), locations };
  } finally {
    console.log = log;
  }
}

async function observe(file) {
  for (const [number, snippet] of JSON.parse(readFileSync(file, "utf8")).entries()) {
    const seen = JSON.stringify(await observed(snippet));
    await new Promise((done) => process.stdout.write(`\nobserved ${number} ${seen}\n`, done));
  }
  return "";
}

async function complaint({ call, setup, expected, imports }) {
  let run, wish;
  try {
    run = await prepared({ call, setup, imports });
    wish = new Function(`return ${expected}`)();
  } catch (error) {
    return `cannot run ${call}: ${error.message}`;
  }
  try {
    const got = await run();
    if (agrees(got, wish)) return "";
    return `${call} gives ${inspect(got, { breakLength: Infinity })}, but it should give ${expected}`;
  } catch (error) {
    const isOurs = imports.some(([, path]) => String(error.stack).includes(path));
    return isOurs ? `${call} throws ${error}, but it should give ${expected}` : `cannot run ${call}: ${error}`;
  }
}

const [, , first, file] = process.argv;
(first === "observe" ? observe(file) : complaint(JSON.parse(first))).then((said) => {
  if (said) console.log(`example failed: ${said.replaceAll("\n", " ").slice(0, 600)}`);
  process.exit(said ? 1 : 0);
});
