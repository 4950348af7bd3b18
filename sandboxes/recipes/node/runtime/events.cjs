// What each runner's reporter tells runner.cjs. Any event is also a sign of life.
const fs = require("node:fs");
const path = require("node:path");

const RAW = "/out/raw.jsonl";
// Taken now, since tests that share this process may replace them.
const { openSync, writeSync } = fs;
const { stringify } = JSON;
const counts = new Map();
const names = new WeakMap();
let descriptor;

const send = (event) => writeSync((descriptor ??= openSync(RAW, "a")), `${stringify(event)}\n`);
const inTree = (file) => path.relative("/work", file);

// Tests with one title are told apart by their order. A file may be run more than once, as several `rounds`.
function nameOf(file, titles, test, round) {
  if (!names.has(test)) {
    const name = `${inTree(file)}::${titles.filter(Boolean).join(" > ")}`;
    const count = (counts.get(`${round} ${name}`) ?? 0) + 1;
    counts.set(`${round} ${name}`, count);
    names.set(test, count > 1 ? `${name} #${count}` : name);
  }
  return names.get(test);
}

module.exports = {
  RAW,
  nameOf,
  busy: (files) => send({ busy: [...files].map(inTree) }),
  // `reason` says why a skipped test was skipped.
  result: (file, titles, status, test, round, reason) =>
    send({ file: inTree(file), test: nameOf(file, titles, test, round), status, reason }),
  broken: (file) => send({ file: inTree(file), test: inTree(file), status: "failed" }),
  done: (file) => send({ done: inTree(file) }),
  finished: () => send({ finished: true }),
};
