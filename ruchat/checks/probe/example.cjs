// Runs one example from a goal, given as JSON.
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

async function complaint({ call, expected, imports }) {
  const values = [];
  let run, wish;
  try {
    for (const [name, path] of imports) {
      const module = await import(pathToFileURL(path));
      const whole = module.default;
      values.push(module[name] ?? whole?.[name] ?? (whole?.name === name ? whole : undefined));
      if (values.at(-1) === undefined) throw new Error(`${path} does not export ${name}`);
    }
    run = new Function(...imports.map(([name]) => name), `return ${call}`);
    wish = new Function(`return ${expected}`)();
  } catch (error) {
    return `cannot run ${call}: ${error.message}`;
  }
  try {
    const got = await run(...values);
    if (agrees(got, wish)) return "";
    return `${call} gives ${inspect(got, { breakLength: Infinity })}, but it should give ${expected}`;
  } catch (error) {
    const isOurs = imports.some(([, path]) => String(error.stack).includes(path));
    return isOurs ? `${call} throws ${error}, but it should give ${expected}` : `cannot run ${call}: ${error}`;
  }
}

complaint(JSON.parse(process.argv[2])).then((said) => {
  if (said) console.log(`example failed: ${said.replaceAll("\n", " ").slice(0, 600)}`);
  process.exit(said ? 1 : 0);
});
