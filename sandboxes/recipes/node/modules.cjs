// Runs in sandboxes. Dependencies are installed once, beside a bare copy of the project's manifests in
// /opt/env, and each work tree links to them.
const fs = require("node:fs");
const path = require("node:path");

const ENV = "/opt/env";
const WORK = "/work";
const json = (file) => JSON.parse(fs.readFileSync(file, "utf8"));

function entries(folder) {
  return fs.readdirSync(folder, { withFileTypes: true }).map((entry) => [path.join(folder, entry.name), entry]);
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
    for (const [name, content] of Object.entries(json("/fullbench/files.json"))) {
      fs.mkdirSync(path.dirname(name), { recursive: true });
      fs.writeFileSync(name, content);
    }
  },

  // Whatever stands for the project, or is a release of it that may hold the fix, leads to the work tree.
  seal() {
    const own = new Map();
    for (const [name, content] of Object.entries(json("/fullbench/files.json"))) {
      if (path.basename(name) === "package.json") {
        const manifest = JSON.parse(content);
        if (manifest.name) own.set(manifest.name, { ...manifest, folder: path.join(WORK, path.dirname(name)) });
      }
      fs.rmSync(name, { force: true });
    }
    const visit = (folder) => {
      for (const [place, entry] of entries(folder)) {
        if (entry.isSymbolicLink()) {
          const target = path.relative(ENV, path.resolve(folder, fs.readlinkSync(place)));
          if (!/^\.\.|(^|\/)node_modules(\/|$)/.test(target)) link(path.join(WORK, target), place);
        } else if (entry.isDirectory()) {
          visit(place);
        } else if (entry.name === "package.json" && /node_modules\/(@[^/]+\/)?[^/]+$/.test(folder)) {
          let found = {};
          try {
            found = json(place);
          } catch {}
          const ours = own.get(found.name);
          if (ours && isAtLeast(found.version, ours.version ?? 0)) return link(ours.folder, folder);
        }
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

  // A patch's own package scripts are never run.
  scripts() {
    for (const [name, scripts] of Object.entries(json("/fullbench/scripts.json"))) {
      if (fs.existsSync(name)) fs.writeFileSync(name, JSON.stringify({ ...json(name), scripts }));
    }
  },
};

steps[process.argv[2]]();
