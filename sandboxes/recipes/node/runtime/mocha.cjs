// A reporter for mocha. It is also loaded ahead of the test files, to say which of them is being loaded.
const { createRequire } = require("node:module");
const events = require("./events.cjs");

const { Suite } = createRequire(`${process.cwd()}/`)("mocha");
const { emit } = Suite.prototype;
Suite.prototype.emit = function (event, ...details) {
  if (event === "pre-require" && details[1]) events.busy([details[1]]);
  return emit.call(this, event, ...details);
};

module.exports = function (runner) {
  let last;
  for (const event of ["hook", "test"]) runner.on(event, ({ file }) => events.busy(file ? [file] : []));
  for (const [event, status] of Object.entries({ pass: "passed", fail: "failed", pending: "skipped" })) {
    runner.on(event, (test, error) => {
      if (test.type === "hook") events.broken(test.ctx?.currentTest?.file ?? test.parent?.file ?? last ?? "/work");
      else if (test.file) events.result((last = test.file), test.titlePath(), status, test);
      if (status === "failed") console.log(`${test.fullTitle()}: ${error?.stack}`);
    });
  }
  runner.on("end", events.finished);
};
