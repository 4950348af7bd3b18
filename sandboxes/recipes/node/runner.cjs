// Runs inside the verifier: starts the project's runner with our reporter. When a test file ends the runner or
// hangs it, that file is reported so, and a new runner goes on with the rest.
const { spawn } = require("node:child_process");
const fs = require("node:fs");
const { createRequire } = require("node:module");
const path = require("node:path");
const { RAW } = require("./events.cjs");
const { restoreSettings } = require("./modules.cjs");
const { name, arguments: options, variables, folder, suite, patience } = require("./runner.json");
const selection = require("./selection.json");

const whole = (files) => files.map((file) => path.join("/work", file));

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
      if (performance.now() - heard > patience * 1000) end("timeout");
    }, 200);
    child.on("exit", (code) => end(code === 0 ? "" : "failed"));
    child.on("error", (error) => {
      console.log(`${argv[0]} did not start: ${error.message}`);
      end("failed");
    });
  });
}

function report(events) {
  const lines = events.filter((event) => event.test).map(({ test, status }) => `${JSON.stringify({ test, status })}\n`);
  fs.appendFileSync("/out/report.jsonl", lines.join(""));
}

// `command` is given the files to run. With none, it runs those that the project's settings choose.
async function together(command, files) {
  for (;;) {
    const [events, ending] = await run(command(whole(files)));
    if (events.some((event) => event.finished)) return report(events);
    const culprits = events.findLast((event) => event.busy)?.busy ?? [];
    const over = new Set([...culprits, ...events.map((event) => event.done)]);
    report(events.filter((event) => over.has(event.file)));
    for (const file of culprits) {
      console.log(`\n${file} ${ending === "timeout" ? "hung" : "took the runner down"}.`);
      report([{ test: file, status: ending || "failed" }]);
    }
    const asked = files.length ? files : suite;
    files = asked.filter((file) => !over.has(file));
    if (!files.length || files.length === asked.length) return;
  }
}

const runners = {
  jest() {
    const reporters = ["--reporters=default", "--reporters=/fullbench/jest.cjs"];
    const fixed = ["--ci", "--coverage=false", "--bail=0", "--maxWorkers=2", "--forceExit", "--watchman=false"];
    const chosen = (files) => (files.length ? ["--runTestsByPath", ...files] : []);
    return together((files) => ["jest", ...options, ...reporters, ...fixed, ...chosen(files)], selection);
  },

  vitest() {
    const fixed = ["--coverage.enabled=false", "--bail=0", "--reporter=dot", "--reporter=/fullbench/vitest.mjs"];
    return together((files) => ["vitest", "run", ...options, ...fixed, ...files], selection);
  },

  async mocha() {
    const cli = path.join(path.dirname(createRequire(`${process.cwd()}/`).resolve("mocha/package.json")), "lib/cli");
    const module = await import(path.join(cli, fs.readdirSync(cli).find((file) => /^options\.[cm]?js$/.test(file))));
    const settings = module.loadOptions(options);
    for (const unwanted of ["_", "spec", "reporter", "R", "bail", "b", "parallel", "p", "watch", "w", "config"]) {
      delete settings[unwanted];
    }
    fs.writeFileSync("/out/mocharc.json", JSON.stringify(settings));
    const fixed = ["--no-package", "--exit", "--require", "/fullbench/mocha.cjs", "--reporter", "/fullbench/mocha.cjs"];
    const command = (files) => ["mocha", "--config", "/out/mocharc.json", ...fixed, ...files];
    return together(command, selection.length ? selection : suite);
  },

  async node() {
    const reporter = ["--test-reporter=/fullbench/node.cjs", "--test-reporter-destination=stdout"];
    for (const file of selection.length ? selection : suite) {
      const [events, ending] = await run(["node", ...options, ...reporter, ...whole([file])]);
      report(ending ? [...events, { test: file, status: ending }] : events);
    }
  },
};

restoreSettings();
process.chdir(path.join("/work", folder));
runners[name]();
