// Ends a test file of node's runner that hangs, and prints where it was. A timer cannot interrupt
// an endless loop, so a second thread watches and reads the stack through the inspector.
const { Worker, isMainThread, workerData } = require("node:worker_threads");

const LIMIT = Number(process.env.RUCHAT_TEST_SECONDS) * 1000;
const [TURNED, REPORTED] = [0, 1];

function startWatching() {
  const beats = new Int32Array(new SharedArrayBuffer(8));
  const write = process.stdout.write;
  process.stdout.write = function (...parts) {
    Atomics.add(beats, REPORTED, 1);
    return write.apply(this, parts);
  };
  setInterval(() => Atomics.add(beats, TURNED, 1), 250).unref();
  new Worker(__filename, { workerData: { ruchatBeats: beats }, execArgv: [], env: { RUCHAT_TEST_SECONDS: LIMIT / 1000 } }).unref();
}

function end(frames) {
  require("node:fs").writeSync(2, `\nruchat: hang in ${frames[0]?.name ?? ""}\n${frames.map((f) => f.line).join("")}`);
  process.kill(process.pid, "SIGKILL");
}

function endWithStack() {
  setTimeout(() => end([]), 2000);
  const session = new (require("node:inspector").Session)();
  const urls = {};
  session.connectToMainThread();
  session.on("Debugger.scriptParsed", ({ params }) => (urls[params.scriptId] = params.url));
  session.on("Debugger.paused", ({ params }) =>
    end(
      params.callFrames.slice(0, 40).map(({ functionName: name, location }) => ({
        name,
        line: `    at ${name} (${urls[location.scriptId]}:${location.lineNumber + 1}:1)\n`,
      })),
    ),
  );
  session.post("Debugger.enable");
  session.post("Debugger.pause");
}

function watch(beats) {
  const last = [TURNED, REPORTED].map(() => ({ count: -1, at: 0 }));
  const quietFor = (index) => {
    const count = Atomics.load(beats, index);
    if (count !== last[index].count) last[index] = { count, at: Date.now() };
    return Date.now() - last[index].at;
  };
  const timer = setInterval(() => {
    const [blocked, silent] = [quietFor(TURNED), quietFor(REPORTED)];
    if (blocked > LIMIT || silent > 2 * LIMIT) clearInterval(timer);
    if (blocked > LIMIT) endWithStack();
    else if (silent > 2 * LIMIT) end([]);
  }, 250);
}

if (isMainThread && process.env.NODE_TEST_CONTEXT && !process.env.RUCHAT_WATCHED) {
  process.env.RUCHAT_WATCHED = "1"; // programs that a test starts are not test files
  startWatching();
} else if (workerData?.ruchatBeats) {
  watch(workerData.ruchatBeats);
}
