// Runs inside the verifier: starts the project's runner with our reporter. When a test file ends the runner or
// hangs it, that file is reported so, and a new runner goes on with the rest.
const { spawn, spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { createRequire } = require("node:module");
const path = require("node:path");
const { CompileCache } = require("./compile_cache.cjs");
const { RAW, nameOf } = require("./events.cjs");
const { restoreSettings } = require("./modules.cjs");
const plan = require("./runner.json");
const selection = require("./selection.json");

const whole = (files) => files.map((file) => path.join("/work", file));
const MOCHA_UNWANTED = `_ spec reporter R reporter-option reporter-options O bail b parallel p watch w config package
  grep g fgrep f invert i forbid-only forbid-pending sort S`.split(/\s+/);
// Of the workspace whose turn it is.
let options, variables, suite;
// The TypeScript file that each compiled test was made from. Results are reported under its name.
const sourceOf = new Map();
// The canary is no part of the suite, and is named RANDOM.NEIGHBOUR after another selected file.
const neighbourOf = (file) => file.replace(/(^|\/)[^/.]+\.(?=[^/]+$)/, "$1");
const canary = selection.find((file) => !plan.suite.includes(file) && selection.includes(neighbourOf(file)));
const canaryNeighbour = canary && neighbourOf(canary);
const requireHere = () => createRequire(`${process.cwd()}/`);

// Resolves to the events that a runner sent, and to how it ended.
async function run(argv) {
  const ending = await runUntilSilent(argv);
  const lines = fs.readFileSync(RAW, "utf8").split("\n").slice(0, -1);
  return [lines.map((line) => JSON.parse(line)), ending];
}

// Resolves to how a runner ended: "timeout" after too long a silence, "failed", or nothing.
function runUntilSilent(argv, moreVariables = {}) {
  fs.writeFileSync(RAW, "");
  const env = { ...process.env, ...variables, ...moreVariables };
  const child = spawn(argv[0], argv.slice(1), { env, stdio: "inherit", detached: true });
  return new Promise((resolve) => {
    let [size, heard] = [0, performance.now()];
    const end = (ending) => {
      clearInterval(watch);
      try {
        process.kill(-child.pid, "SIGKILL");
      } catch {}
      child.removeAllListeners();
      resolve(ending);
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

function withSourceName({ file, test, ...rest }) {
  const source = sourceOf.get(file) ?? file;
  return { file: source, test: source + test.slice(file.length), ...rest };
}

// No test has passed in a file that failed as a whole: in a hook, by a stray error, or by never ending.
function report(events) {
  const results = events.filter((event) => event.test).map(withSourceName);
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

// Runs one file under tap or AVA. Their TAP goes where events do, so that it too is a sign of life.
async function runForTap(file, argv, more) {
  const nodeOptions = `${variables.NODE_OPTIONS ?? ""} --require=/fullbench/tap_stream.cjs`;
  const ending = await runUntilSilent(argv, { NODE_OPTIONS: nodeOptions, FULLBENCH_TAP_FILE: RAW, ...more });
  const { results, isComplete } = require("./tap_results.cjs").readTap(fs.readFileSync(RAW, "utf8"));
  const events = results.map(([titles, status, reason]) => {
    return { file, test: nameOf(path.join("/work", file), titles, titles, 0), status, reason };
  });
  const isExplained = !ending || (ending === "failed" && events.some((event) => event.status === "failed"));
  report(isComplete && isExplained ? events : [...events, { file, test: file, status: ending || "failed" }]);
}

// Returns the options with which tap's own command would start a test file.
function tapNodeOptions(file) {
  const fromSettings = [requireHere()("./package.json").tap?.["node-arg"] ?? []].flat();
  const fromScript = options.filter((word) => word !== "--node-arg").map((word) => word.replace(/^--node-arg=/, ""));
  const isTypeScript = /\.[cm]?tsx?$/.test(file);
  const fromTap = createRequire(requireHere().resolve("tap"));
  let loaders = isTypeScript ? ["--require=ts-node/register"] : [];
  try {
    // Only tap 18 and later have this package.
    const { importLoaders } = fromTap("@tapjs/test");
    const needed = importLoaders.filter((name) => isTypeScript || !name.includes("typescript"));
    loaders = needed.map((name) => `--import=${name}`);
  } catch {}
  return [...loaders, ...fromSettings, ...fromScript];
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
    const cli = path.join(path.dirname(requireHere().resolve("mocha/package.json")), "lib/cli");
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

  async tap(files) {
    const settings = { TAP_TIMEOUT: "3600", TAP_BAIL: "0", TS_NODE_TRANSPILE_ONLY: "1" };
    for (const file of files.length ? files : suite) {
      await runForTap(file, ["node", ...tapNodeOptions(file), ...whole([file])], settings);
    }
  },

  async ava(files) {
    const settings = ["package.json", ...fs.readdirSync(".").filter((name) => name.startsWith("ava.config."))];
    // With this setting, AVA is given a TypeScript file and finds the compiled one by itself.
    const takesSources = settings.some((name) => fs.readFileSync(name, "utf8").includes("rewritePaths"));
    for (const file of files.length ? files : suite) {
      const given = path.relative(".", path.join("/work", (takesSources && sourceOf.get(file)) || file));
      await runForTap(file, ["ava", ...options, "--tap", "--no-fail-fast", given]);
    }
  },
};

// Compiles the project, and returns a function that gives the file to run for a test, if there is one.
function compileTests(cache) {
  const canaryPlace = canary && `/work/${canary}`;
  const compile = () => require("./typescript.cjs").compile(plan, canaryPlace);
  const { compiled, errors } = cache.buildOnce(compile, canaryPlace);
  if (errors) {
    console.log(errors);
    fs.appendFileSync("/out/report.jsonl", '{"build_failed": true}\n');
    process.exit(0);
  }
  // The canary is plain JavaScript, and goes beside its neighbour.
  const neighbour = compiled[`/work/${canaryNeighbour}`];
  if (neighbour && /\.[cm]?tsx?$/.test(canary)) {
    const name = `${path.basename(canary).split(".")[0]}.${path.basename(neighbour)}`;
    fs.copyFileSync(`/work/${canary}`, (compiled[`/work/${canary}`] = path.join(path.dirname(neighbour), name)));
  }
  return (file) => {
    if (!/\.[cm]?tsx?$/.test(file)) return file;
    const runnable = compiled[`/work/${file}`] && path.relative("/work", compiled[`/work/${file}`]);
    if (runnable) sourceOf.set(runnable, file);
    return runnable;
  };
}

// A canary cannot `require` its runner in an ES module, which it is if its neighbour is.
function matchCanaryToNeighbour(file, neighbour) {
  const [place, neighbourPlace] = whole([file, neighbour]);
  if (!/^import[ {]/m.test(fs.readFileSync(neighbourPlace, "utf8"))) return;
  const text = fs.readFileSync(place, "utf8").replace(/const (tap|ava) = require\("\w+"\)/, 'import $1 from "$1"');
  fs.writeFileSync(place, text);
}

async function main() {
  // The tests get the same variables with the cache as without it.
  const cache = new CompileCache(process.env.FULLBENCH_COMPILE_CACHE);
  delete process.env.FULLBENCH_COMPILE_CACHE;
  restoreSettings();
  const toRunnable = plan.compilerCalls.length ? compileTests(cache) : (file) => file;
  const runnable = (files) => files.map(toRunnable).filter(Boolean);
  const canaryFiles = canary ? runnable([canary, canaryNeighbour]) : [];
  if (canaryFiles.length === 2 && fs.existsSync(`/work/${canaryFiles[1]}`)) matchCanaryToNeighbour(...canaryFiles);
  // A run of the whole suite gets the watchers too, so that the runs after it find the same files in the cache.
  const watched = runnable(selection.length ? selection : plan.suite);
  spawnSync("sh", ["/fullbench/watch.sh", ...whole(watched)], { stdio: "inherit" });
  cache.restoreTransforms();
  const deepestFirst = [...plan.runners].sort((one, other) => other.folder.length - one.folder.length);
  for (const runner of plan.runners) {
    const isOurs = (file) => deepestFirst.find(({ folder }) => file.startsWith(folder)) === runner;
    const home = path.join("/work", runner.folder);
    const files = runnable(selection.filter(isOurs));
    [options, suite] = [runner.arguments, runnable(plan.suite.filter(isOurs))];
    variables = { PATH: `${home}/node_modules/.bin:${process.env.PATH}`, ...runner.variables };
    if (selection.length ? files.length : suite.length || runner === plan.runners[0]) {
      process.chdir(home);
      await runners[runner.name](files);
    }
  }
  // Findings in files that grading will not run must not excuse a patch.
  if (selection.length) fs.appendFileSync("/out/report.jsonl", fs.readFileSync("/out/findings.jsonl"));
  cache.save();
}

main();
