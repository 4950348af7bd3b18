// Runs in sandboxes. Dependencies are installed once, beside a bare copy of the project's manifests in
// /opt/env, and each work tree links to them.
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");

const ENV = "/opt/env";
const WORK = "/work";
// The manifests and the lock of the tree whose dependencies are being installed.
const MANIFESTS = `/fullbench/${process.env.FULLBENCH_MANIFESTS || "files.json"}`;
const json = (file) => JSON.parse(fs.readFileSync(file, "utf8"));

function entries(folder) {
  return fs.readdirSync(folder, { withFileTypes: true }).map((entry) => [path.join(folder, entry.name), entry]);
}

function manifestAt(place) {
  try {
    const manifest = json(place);
    return typeof manifest === "object" && manifest;
  } catch {
    return undefined;
  }
}

// Each installed package's folder and manifest, those inside it first.
function* packages(folder) {
  for (const [place, entry] of entries(folder)) if (entry.isDirectory()) yield* packages(place);
  const manifest = /node_modules\/(@[^/]+\/)?[^/@]+$/.test(folder) && manifestAt(path.join(folder, "package.json"));
  if (manifest) yield [folder, manifest];
}

function link(target, place) {
  fs.rmSync(place, { recursive: true, force: true });
  fs.symlinkSync(target, place);
}

function isAtLeast(version, floor) {
  return String(version).localeCompare(String(floor), "en", { numeric: true }) >= 0;
}

const steps = {
  unpack() {
    for (const [name, content] of Object.entries(json(MANIFESTS))) {
      fs.mkdirSync(path.dirname(name), { recursive: true });
      fs.writeFileSync(name, content);
    }
  },

  // A lock that names no registry makes npm download every package's metadata again, only to find its tarball.
  // This writes in the address that nearly every registry uses. npm still checks each download against the lock.
  addTarballUrls() {
    if (fs.existsSync(".npmrc") && fs.readFileSync(".npmrc", "utf8").includes(":registry")) return;
    const lock = json("package-lock.json");
    const registry = process.env.NPM_CONFIG_REGISTRY.replace(/\/$/, "");
    for (const [place, entry] of Object.entries(lock.packages ?? {})) {
      const name = entry.name ?? place.split("node_modules/").at(-1);
      if (entry.integrity) entry.resolved ??= `${registry}/${name}/-/${path.basename(name)}-${entry.version}.tgz`;
    }
    fs.writeFileSync("package-lock.json", JSON.stringify(lock));
  },

  // One at a time, because many only fetch what no test needs, and those that tests do need must not fail with them.
  runInstallScripts() {
    for (const [cwd, { name, scripts }] of packages(ENV)) {
      const commands = ["preinstall", "install", "postinstall"]
        .filter((script) => scripts?.[script])
        .map((script) => ["npm", "run", "--ignore-scripts", script]);
      if (!scripts?.preinstall && !scripts?.install && fs.existsSync(path.join(cwd, "binding.gyp"))) {
        commands.unshift(["node", "/opt/nodejs/lib/node_modules/npm/node_modules/node-gyp/bin/node-gyp.js", "rebuild"]);
      }
      const options = { cwd, stdio: "inherit", timeout: 600_000, killSignal: "SIGKILL" };
      if (commands.some(([program, ...words]) => spawnSync(program, words, options).status !== 0)) {
        console.log(`The install script of ${name} failed. The build goes on without it.`);
      }
    }
  },

  // Whatever stands for the project, or is a release of it that may hold the fix, leads to the work tree.
  seal() {
    const own = new Map();
    for (const [name, content] of Object.entries(json(MANIFESTS))) {
      if (path.basename(name) === "package.json") {
        const manifest = JSON.parse(content);
        if (manifest.name) own.set(manifest.name, { ...manifest, folder: path.join(WORK, path.dirname(name)) });
      }
      fs.rmSync(name, { force: true });
    }
    // It holds the registry's address.
    fs.rmSync("node_modules/.package-lock.json", { force: true });
    for (const [folder, { name, version }] of packages(ENV)) {
      const ours = own.get(name);
      if (ours && isAtLeast(version, ours.version ?? 0)) link(ours.folder, folder);
      // Its type checker writes this into its own folder, which is about to be read-only.
      else if (name === "vitest") link("/tmp/vitest.tsbuildinfo", path.join(folder, "dist/tsconfig.tmp.tsbuildinfo"));
    }
    const visit = (folder) => {
      for (const [place, entry] of entries(folder)) {
        if (entry.isDirectory()) visit(place);
        const target = entry.isSymbolicLink() && path.relative(ENV, path.resolve(folder, fs.readlinkSync(place)));
        if (target !== false && !/^\.\.|(^|\/)node_modules(\/|$)/.test(target)) link(path.join(WORK, target), place);
      }
    };
    visit(ENV);
  },

  // A link for each package, in a real folder, because runners keep their caches in node_modules.
  link(folder = ENV) {
    for (const [place, entry] of entries(folder)) {
      const twin = path.join(WORK, path.relative(ENV, place));
      if (entry.name === "node_modules" && fs.existsSync(path.dirname(twin))) {
        fs.mkdirSync(twin, { recursive: true });
        for (const name of fs.readdirSync(place)) {
          if (!/^\.(?!bin$|pnpm$)/.test(name)) link(path.join(place, name), path.join(twin, name));
        }
      } else if (entry.isDirectory()) {
        steps.link(place);
      }
    }
  },

  // Whatever a patch does to a manifest, its scripts and the runner's settings in it are upstream's.
  restoreSettings() {
    const { fields, upstream } = json("/fullbench/settings.json");
    const visit = (folder) => {
      for (const [place, entry] of entries(folder)) {
        if (entry.isDirectory() && entry.name !== "node_modules") visit(place);
        const manifest = entry.name === "package.json" && manifestAt(place);
        if (!manifest) continue;
        const wanted = upstream[path.relative(WORK, place)] ?? {};
        const changed = fields.filter((field) => JSON.stringify(manifest[field]) !== JSON.stringify(wanted[field]));
        for (const field of changed) manifest[field] = wanted[field];
        if (changed.length) {
          fs.rmSync(place);
          fs.writeFileSync(place, JSON.stringify(manifest));
        }
      }
    };
    visit(WORK);
  },
};

module.exports = steps;
if (require.main === module) steps[process.argv[2]]();
