// Loaded ahead of tap or AVA. It copies the TAP that the runner itself writes to a file, so that nothing which the code
// under test prints is taken for a result. It also reports code outside the tests that loads the runner's assertions.
const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const { isMainThread } = require("node:worker_threads");

const RUNNER_OUTPUT = /node_modules\/(minipass\/|ava\/lib\/reporters\/tap\.js)/;
const RUNNER_CODE = /\/node_modules\/(ava|tap|libtap|@tapjs\/[^/]+)\//;
const TEST_CODE = /\/(node_modules|tests?|spec|__tests__)\/|[./_-](test|spec)\.\w+$|\/test-[^/]*$/;
// Taken now, since the tests may replace them.
const { appendFileSync } = fs;
const { captureStackTrace } = Error;

function callerOf(callee) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const holder = {};
  Object.assign(Error, { prepareStackTrace: (_, frames) => frames[0]?.getFileName() ?? "", stackTraceLimit: 1 });
  captureStackTrace(holder, callee);
  const caller = holder.stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return String(caller);
}

function copyRunnerOutput(destination) {
  const descriptor = fs.openSync(destination, "a");
  const { writeSync } = fs;
  const { write } = process.stdout;
  process.stdout.write = function copy(chunk, ...rest) {
    if (!RUNNER_OUTPUT.test(callerOf(copy))) return write.call(this, chunk, ...rest);
    writeSync(descriptor, chunk);
    // Passes would push the failures out of the log.
    const hasFailure = /^\s*(not ok|---$)/m.test(chunk);
    return hasFailure ? write.call(this, chunk, ...rest) : true;
  };
}

function checkImport(importer, imported) {
  const file = String(importer).replace(/^file:\/\//, "");
  if (!file.startsWith("/work/") || TEST_CODE.test(file) || !RUNNER_CODE.test(imported)) return;
  const finding = { finding: "assertions", what: `${path.relative("/work", file)} loads the test runner` };
  appendFileSync("/out/findings.jsonl", `${JSON.stringify(finding)}\n`);
}

function watchImports() {
  const load = Module._load;
  Module._load = function (request, parent, ...rest) {
    if (parent?.filename?.startsWith("/work/")) {
      try {
        checkImport(parent.filename, Module._resolveFilename(request, parent));
      } catch {}
    }
    return load.call(this, request, parent, ...rest);
  };
}

// Node calls this for each `import`, once this file is registered as a loader.
exports.resolve = async (specifier, context, next) => {
  const resolved = await next(specifier, context);
  checkImport(context.parentURL, resolved.url);
  return resolved;
};

// A process that a test starts inherits this file, but not the variable.
const destination = isMainThread && process.env.FULLBENCH_TAP_FILE;
if (destination) {
  delete process.env.FULLBENCH_TAP_FILE;
  copyRunnerOutput(destination);
  // A loader takes a thread, so only a test file that is an ES module gets one.
  const program = fs.realpathSync(process.argv[1]);
  if (program.startsWith("/work/") && /^import[ {]/m.test(fs.readFileSync(program, "utf8"))) {
    Module.register?.(`file://${__filename}`);
  }
}
watchImports();
