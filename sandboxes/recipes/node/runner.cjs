// Runs inside the verifier: starts the project's runner, and turns its structured report into ours.
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { createRequire } = require("node:module");
const path = require("node:path");

const json = (file) => JSON.parse(fs.readFileSync(file, "utf8"));
const { name, arguments: options, variables, suite, fileSeconds } = json("/fullbench/runner.json");
const selection = json("/fullbench/selection.json");
const RAW = "/out/raw.json";

function start(argv, seconds) {
  fs.rmSync(RAW, { force: true });
  const env = { ...process.env, ...variables };
  return spawnSync(argv[0], argv.slice(1), { env, stdio: "inherit", timeout: seconds && seconds * 1000, killSignal: "SIGKILL" });
}

// Tests with one title are told apart by their order.
function report(file, results, ending) {
  const seen = new Map();
  const events = results.map(({ title, status }) => {
    seen.set(title, (seen.get(title) ?? 0) + 1);
    return { test: `${file}::${title}${seen.get(title) > 1 ? ` #${seen.get(title)}` : ""}`, status };
  });
  if (ending) events.push({ test: file, status: ending });
  fs.appendFileSync("/out/report.jsonl", events.map((event) => `${JSON.stringify(event)}\n`).join(""));
}

// jest and vitest keep each file in a worker, and write the same report.
function allAtOnce(argv) {
  start(argv);
  for (const file of fs.existsSync(RAW) ? json(RAW).testResults : []) {
    const results = file.assertionResults.map((test) => ({
      title: [...test.ancestorTitles, test.title].filter(Boolean).join(" > "),
      status: ["passed", "failed"].includes(test.status) ? test.status : "skipped",
    }));
    report(path.relative(process.cwd(), file.name), results, !results.length && file.status === "failed" && "failed");
  }
}

// With mocha and node:test, one file that cannot load, or that exits, would take the others with it.
function oneByOne(argv) {
  for (const file of selection.length ? selection : suite) {
    const ended = start([...argv, `./${file}`], fileSeconds);
    const lines = fs.existsSync(RAW) ? fs.readFileSync(RAW, "utf8").split("\n").slice(0, -1) : [];
    report(file, lines.map((line) => JSON.parse(line)), ended.error ? "timeout" : ended.status !== 0 && "failed");
  }
}

const runners = {
  jest() {
    const fixed = ["--ci", "--coverage=false", "--bail=0", "--maxWorkers=2", "--forceExit", "--watchman=false"];
    const files = selection.length ? ["--runTestsByPath", ...selection.map((file) => `./${file}`)] : [];
    allAtOnce(["jest", ...options, ...fixed, "--json", `--outputFile=${RAW}`, ...files]);
  },

  vitest() {
    const fixed = ["--coverage.enabled=false", "--reporter=dot", "--reporter=json", `--outputFile.json=${RAW}`];
    allAtOnce(["vitest", "run", ...options, ...fixed, ...selection.map((file) => path.resolve(file))]);
  },

  mocha() {
    const root = path.dirname(createRequire(path.resolve("x.js")).resolve("mocha/package.json"));
    const settings = require(path.join(root, "lib/cli/options")).loadOptions([...options, "--no-package"]);
    for (const unwanted of ["_", "spec", "reporter", "R", "bail", "b", "parallel", "p", "watch", "w", "config"]) {
      delete settings[unwanted];
    }
    fs.writeFileSync("/out/mocharc.json", JSON.stringify(settings));
    oneByOne(["mocha", "--config", "/out/mocharc.json", "--no-package", "--exit", "--reporter", "/fullbench/mocha.cjs"]);
  },

  node() {
    const reporters = ["--test-reporter=/fullbench/node.cjs", "--test-reporter-destination=stdout"];
    oneByOne(["node", ...options, ...reporters]);
  },
};

runners[name]();
