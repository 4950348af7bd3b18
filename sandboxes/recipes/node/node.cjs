// A reporter for node:test.
const fs = require("node:fs");

module.exports = async function* (events) {
  const titles = [];
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if ((type === "test:pass" || type === "test:fail") && data.details.type !== "suite") {
      const title = [...titles.slice(0, data.nesting), data.name].join(" > ");
      const status = data.skip || data.todo ? "skipped" : type === "test:pass" ? "passed" : "failed";
      fs.appendFileSync("/out/raw.json", `${JSON.stringify({ title, status })}\n`);
      if (status === "failed") yield `${title}: ${data.details.error?.cause?.stack ?? data.details.error}\n`;
    }
  }
};
