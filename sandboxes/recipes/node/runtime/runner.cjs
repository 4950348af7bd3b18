// Runs inside the verifier: starts the project's runner with our reporter. When a test file ends the runner or
// hangs it, that file is reported so, and a new runner goes on with the rest.
const { spawn, spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { createRequire } = require("node:module");
const path = require("node:path");
const { RAW } = require("./events.cjs");
const { restoreSettings } = require("./modules.cjs");
const plan = require("./runner.json");
const selection = require("./selection.json");

const whole = (files) => files.map((file) => path.join("/work", file));
const MOCHA_UNWANTED = `_ spec reporter R reporter-option reporter-options O bail b parallel p watch w config package
  grep g fgrep f invert i forbid-only forbid-pending sort S`.split(/\s+/);
// Of the workspace whose turn it is.
let options, variables, suite;

// Resolves to the events, and to how it ended: "timeout" after too long a silence, "failed", or nothing.
function run(argv) {
  fs.writeFileSync(RAW, "");
  const child = spawn(argv[0], argv.slice(1), { env: { ...process.env, ...variables }, stdio: "inherit", detached: true });
  return new Promise((resolve) => {
    let [size, heard] = [0, performance.now()];
    const end = (ending) => {
      clearInterval(watch);
      try {
        process.kill(-child.pid, "SIGKILL");
      } catch {}
      const lines = fs.readFileSync(RAW, "utf8").split("\n").slice(0, -1);
      child.removeAllListeners();
      resolve([lines.map((line) => JSON.parse(line)), ending]);
    };
    const watch = setInterval(() => {
      if (size !== (size = fs.statSync(RAW).size)) heard = performance.now();
      if (performance.now() - heard > plan.patience * 1000) end("timeout");
    }, 200);
    child.on("exit", (code) => end(code === 0 ? "" : "failed"));
    child.on("error", (error) => {
      console.log(`${argv[0]} did not start: ${error.message}`);
      end("failed");
    });
  });
}

// No test has passed in a file that failed as a whole: in a hook, by a stray error, or by never ending.
function report(events) {
  const results = events.filter((event) => event.test);
  const spoiled = new Map(results.filter(({ test, file }) => test === file).map(({ file, status }) => [file, status]));
  const lines = results.map(({ file, test, status }) => JSON.stringify({ test, status: spoiled.get(file) ?? status }));
  for (const { test, reason } of results) if (reason) lines.push(JSON.stringify({ skipped: test, reason }));
  fs.appendFileSync("/out/report.jsonl", lines.map((line) => `${line}\n`).join(""));
}

// `command` is given the files to run. With none, it runs those that the project's settings choose.
async function together(command, files) {
  for (;;) {
    const [events, ending] = await run(command(whole(files)));
    if (events.some((event) => event.finished)) return report(events);
    const culprits = events.findLast((event) => event.busy)?.busy ?? [];
    const over = new Set([...culprits, ...events.map((event) => event.done)]);
    for (const file of culprits) {
      console.log(`\n${file} ${ending === "timeout" ? "hung" : "took the runner down"}.`);
      events.push({ file, test: file, status: ending || "failed" });
    }
    report(events.filter((event) => over.has(event.file)));
    const asked = files.length ? files : suite;
    files = asked.filter((file) => !over.has(file));
    if (!files.length || files.length === asked.length) return;
  }
}

const runners = {
  jest(files) {
    const reporters = ["--reporters=default", "--reporters=/fullbench/jest.cjs"];
    const workers = options.some((word) => ["--runInBand", "-i"].includes(word)) ? [] : ["--maxWorkers=2"];
    const fixed = ["--ci", "--coverage=false", "--bail=0", ...workers, "--forceExit", "--watchman=false"];
    // For each stack trace jest splits the test's whole file into lines, which is quadratic in a large one.
    const isLarge = (file) => fs.statSync(file, { throwIfNoEntry: false })?.size > 200_000;
    if (whole(files).some(isLarge)) fixed.push("--noStackTrace");
    const chosen = (files) => (files.length ? ["--runTestsByPath", ...files] : []);
    return together((files) => ["jest", ...options, ...reporters, ...fixed, ...chosen(files)], files);
  },

  vitest(files) {
    const fixed = ["--coverage.enabled=false", "--bail=0", "--reporter=dot", "--reporter=/fullbench/vitest.mjs"];
    const types = plan.checkTypes ? ["--typecheck"] : [];
    return together((files) => ["vitest", "run", ...options, ...types, ...fixed, ...files], files);
  },

  async mocha(files) {
    const cli = path.join(path.dirname(createRequire(`${process.cwd()}/`).resolve("mocha/package.json")), "lib/cli");
    const load = (name) => import(path.join(cli, fs.readdirSync(cli).find((file) => path.parse(file).name === name)));
    const settings = (await load("options")).loadOptions(options);
    // mocha loads all that its patterns match, and files that define no test may set the others up.
    const helpers = [];
    for (const pattern of settings._.length ? settings._ : ["./test"]) {
      try {
        const { default: lookUp, lookupFiles = lookUp } = await load("lookup-files");
        const found = [lookupFiles(pattern, settings.extension ?? ["js", "cjs", "mjs"], settings.recursive)].flat();
        helpers.push(...found.map((file) => path.resolve(file)).filter((file) => !whole(suite).includes(file)));
      } catch {}
    }
    for (const unwanted of MOCHA_UNWANTED) delete settings[unwanted];
    fs.writeFileSync("/out/mocharc.json", JSON.stringify(settings));
    const fixed = ["--no-package", "--exit", "--require", "/fullbench/mocha.cjs", "--reporter", "/fullbench/mocha.cjs"];
    const command = (files) => ["mocha", "--config", "/out/mocharc.json", ...fixed, ...new Set([...helpers, ...files])];
    return together(command, files.length ? files : suite);
  },

  async node(files) {
    const reporter = ["--test-reporter=/fullbench/node.cjs", "--test-reporter-destination=stdout"];
    for (const file of files.length ? files : suite) {
      const [events, ending] = await run(["node", ...options, ...reporter, ...whole([file])]);
      // It exits alike when one of its tests fails.
      const isExplained = ending === "failed" && events.some((event) => event.status === "failed");
      report(ending && !isExplained ? [...events, { file, test: file, status: ending }] : events);
    }
  },
};

async function main() {
  restoreSettings();
  spawnSync("sh", ["/fullbench/watch.sh", ...whole(selection)], { stdio: "inherit" });
  const deepestFirst = [...plan.runners].sort((one, other) => other.folder.length - one.folder.length);
  for (const runner of plan.runners) {
    const isOurs = (file) => deepestFirst.find(({ folder }) => file.startsWith(folder)) === runner;
    const home = path.join("/work", runner.folder);
    const files = selection.filter(isOurs);
    [options, suite] = [runner.arguments, plan.suite.filter(isOurs)];
    variables = { PATH: `${home}/node_modules/.bin:${process.env.PATH}`, ...runner.variables };
    if (selection.length ? files.length : suite.length || runner === plan.runners[0]) {
      process.chdir(home);
      await runners[runner.name](files);
    }
  }
  fs.appendFileSync("/out/report.jsonl", fs.readFileSync("/out/findings.jsonl"));
}

main();
