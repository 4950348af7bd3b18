// A reporter for jest.
const events = require("./events.cjs");

module.exports = class {
  running = [];
  rounds = 0;

  onTestStart(file) {
    this.running.push(file.path);
    events.busy(this.running);
  }

  onTestCaseResult() {
    events.busy(this.running);
  }

  onTestResult(file, { testResults, testExecError }) {
    this.rounds += 1;
    for (const test of testResults) {
      const status = ["passed", "failed"].includes(test.status) && !test.failing ? test.status : "skipped";
      events.result(file.path, [...test.ancestorTitles, test.title], status, test, this.rounds);
    }
    if (testExecError) events.broken(file.path);
    events.done(file.path);
    this.running.splice(this.running.indexOf(file.path), 1);
    events.busy(this.running);
  }

  onRunComplete() {
    events.finished();
  }
};
