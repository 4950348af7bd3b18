// Fills npm's cache with the metadata of the packages that the manifests lead to, many at a time. npm itself fetches
// them one after another, so it spends most of its time waiting. It still fetches whatever this program misses.
const { createRequire } = require("node:module");
const fs = require("node:fs");
const path = require("node:path");

const fromNpm = createRequire("/opt/nodejs/lib/node_modules/npm/");
const Npm = fromNpm("./lib/npm.js");
const pacote = fromNpm("pacote");
const semver = fromNpm("semver");

const seen = new Set();

async function prefetch(ranges, options) {
  const visit = async ([name, range]) => {
    const spec = `${name}@${range}`;
    // Any other kind of dependency, such as a git URL, has no metadata in the registry.
    if (seen.has(spec) || !semver.validRange(range)) return;
    seen.add(spec);
    const manifest = await pacote.manifest(spec, options);
    await prefetch({ ...manifest.dependencies, ...manifest.optionalDependencies }, options);
  };
  await Promise.allSettled(Object.entries(ranges).map(visit));
}

async function main() {
  const npm = new Npm();
  await npm.load();
  const before = new Date(fs.readFileSync("/fullbench/date", "utf8"));
  const options = { ...npm.flatOptions, before, fullMetadata: true, packumentCache: new Map(), retry: { retries: 0 } };
  const manifests = Object.entries(require("/fullbench/files.json"))
    .filter(([file]) => path.basename(file) === "package.json")
    .map(([, text]) => JSON.parse(text));
  const ranges = Object.assign({}, ...manifests.flatMap((manifest) => [manifest.dependencies, manifest.devDependencies]));
  // A workspace is not fetched from the registry.
  for (const { name } of manifests) delete ranges[name];
  await prefetch(ranges, options);
}

main();
