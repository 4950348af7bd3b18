// A reporter for node:test, which is given one file at a time.
const events = require("./events.cjs");

const file = process.argv[1];
const reasonOf = ({ skip, todo }) => [skip, todo].find((given) => typeof given === "string");

module.exports = async function* (stream) {
  const titles = [];
  for await (const { type, data } of stream) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    const isStray = type === "test:diagnostic" && /^Error: .*asynchronous activity/.test(data.message);
    if (isStray || data.details?.error?.failureType === "hookFailed") events.broken(file);
    // The tests of a skipped suite are never reported, so the suite stands for them.
    const isTest = data?.details?.type !== "suite" || data.skip;
    if ((type === "test:pass" || type === "test:fail") && isTest) {
      const status = data.skip || data.todo ? "skipped" : type === "test:pass" ? "passed" : "failed";
      events.result(file, [...titles.slice(0, data.nesting), data.name], status, data, 0, reasonOf(data));
      if (status === "failed") yield `${data.name}: ${data.details.error?.cause?.stack ?? data.details.error}\n`;
    }
  }
};
