// Carries compiled code from one run of a validation to the next, in a file that the host keeps. Grading has none.
const crypto = require("node:crypto");
const fs = require("node:fs");
const path = require("node:path");

const SOURCE = /\.([cm]?[jt]sx?|json)$/;
const BABEL_CACHE = "/work/node_modules/.cache/@babel/register";
const JEST_CACHE = `/tmp/jest_${process.getuid().toString(36)}`;

function* filesIn(folder) {
  for (const entry of fs.existsSync(folder) ? fs.readdirSync(folder, { withFileTypes: true }) : []) {
    const place = path.join(folder, entry.name);
    if (entry.isDirectory() && entry.name !== "node_modules") yield* filesIn(place);
    else if (entry.isFile()) yield place;
  }
}

const sourceFiles = () => [...filesIn("/work")].filter((file) => SOURCE.test(file)).sort();

function writeFile(place, text) {
  fs.mkdirSync(path.dirname(place), { recursive: true });
  fs.rmSync(place, { force: true });
  fs.writeFileSync(place, text);
}

// @babel/register takes a file with the same time to be the same file, so each gets a time that its content decides.
function dateByContent(file) {
  const seconds = 1e9 + (crypto.createHash("sha256").update(fs.readFileSync(file)).digest().readUInt32BE() % 5e8);
  fs.utimesSync(file, seconds, seconds);
}

class CompileCache {
  // With no file, it keeps nothing.
  constructor(cacheFile) {
    this.file = cacheFile;
    const isKept = cacheFile && fs.existsSync(cacheFile);
    this.content = isKept ? JSON.parse(fs.readFileSync(cacheFile, "utf8")) : { builds: {}, transforms: {} };
  }

  // Returns what `build` returned for the same sources in an earlier run, after writing its `files` again.
  buildOnce(build, ignoredFile) {
    if (!this.file) return build();
    const digest = crypto.createHash("sha256");
    for (const file of sourceFiles()) {
      if (file !== ignoredFile) digest.update(`${file}\0`).update(fs.readFileSync(file)).update("\0");
    }
    const key = digest.digest("hex");
    for (const [place, text] of Object.entries(this.content.builds[key]?.files ?? {})) writeFile(place, text);
    return (this.content.builds[key] ??= build());
  }

  // Puts back what Babel and jest had compiled. Each checks an entry against its source before it uses it.
  restoreTransforms() {
    if (!this.file) return;
    if (fs.existsSync("/work/node_modules/@babel/register")) sourceFiles().forEach(dateByContent);
    for (const [place, text] of Object.entries(this.content.transforms)) writeFile(place, text);
  }

  save() {
    if (!this.file) return;
    const ofJest = [...filesIn(JEST_CACHE)].filter((file) => file.includes("/jest-transform-cache-"));
    const files = [...filesIn(BABEL_CACHE), ...ofJest];
    this.content.transforms = Object.fromEntries(files.map((file) => [file, fs.readFileSync(file, "utf8")]));
    fs.writeFileSync(this.file, JSON.stringify(this.content));
  }
}

module.exports = { CompileCache, writeFile };
