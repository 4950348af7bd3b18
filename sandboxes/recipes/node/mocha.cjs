// A reporter for mocha.
const fs = require("node:fs");

module.exports = function (runner) {
  for (const [event, status] of Object.entries({ pass: "passed", fail: "failed", pending: "skipped" })) {
    runner.on(event, (test, error) => {
      const title = test.titlePath().join(" > ");
      fs.appendFileSync("/out/raw.json", `${JSON.stringify({ title, status })}\n`);
      if (status === "failed") console.log(`${title}: ${error?.stack}`);
    });
  }
};
