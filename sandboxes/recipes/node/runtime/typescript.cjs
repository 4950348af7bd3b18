// Compiles a project whose tests run as JavaScript, with the project's own TypeScript and upstream's settings. It runs
// after the hidden tests are in place, so none of the project's build scripts, which a patch may edit, can alter them.
const crypto = require("node:crypto");
const fs = require("node:fs");
const { createRequire } = require("node:module");
const path = require("node:path");

const SOURCE = /\.([cm]?[jt]sx?|json)$/;
const NOT_CODE = /\/(node_modules|tests?|spec|__tests__)\/|[./_-](test|spec)\.\w+$/;

function* sourceFiles(folder) {
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    const place = path.join(folder, entry.name);
    if (entry.isDirectory() && entry.name !== "node_modules") yield* sourceFiles(place);
    else if (entry.isFile() && SOURCE.test(entry.name)) yield place;
  }
}

function writeFile(place, text) {
  fs.mkdirSync(path.dirname(place), { recursive: true });
  fs.rmSync(place, { force: true });
  fs.writeFileSync(place, text);
}

// `compilerCalls` has the folder and the arguments of each call of tsc. A test with a type error is still run, since it may
// only use what the fix adds. Returns the written files, each source's compiled file, and the errors in other code.
function compile({ compilerCalls, checkTypes }, canary) {
  const built = { files: {}, compiled: {}, errors: "" };
  const seen = new Set();
  const compileProject = (ts, project, options) => {
    const settingsFile = project.endsWith(".json") ? project : path.join(project, "tsconfig.json");
    if (seen.has(settingsFile)) return;
    seen.add(settingsFile);
    const host = { ...ts.sys, onUnRecoverableConfigFileDiagnostic: ({ messageText }) => console.log(messageText) };
    const fixed = { ...options, noEmit: false, noEmitOnError: false };
    const settings = ts.getParsedCommandLineOfConfigFile(settingsFile, fixed, host);
    if (!settings) return;
    for (const reference of settings.projectReferences ?? []) compileProject(ts, reference.path, {});
    const rootNames = settings.fileNames.filter((file) => file !== canary);
    const program = ts.createProgram({ ...settings, rootNames });
    const isCode = ({ fileName }) => !NOT_CODE.test(fileName);
    for (const source of program.getSourceFiles().filter(isCode)) {
      const typeErrors = checkTypes ? program.getSemanticDiagnostics(source) : [];
      const errors = [...program.getSyntacticDiagnostics(source), ...typeErrors];
      built.errors += ts.formatDiagnostics(errors, ts.createCompilerHost({}));
    }
    program.emit(undefined, (place, text, _hasMark, _onError, sources) => {
      writeFile(place, (built.files[place] = text));
      if (/\.[cm]?jsx?$/.test(place) && sources?.length === 1) built.compiled[sources[0].fileName] = place;
    });
  };
  for (const { folder, words } of compilerCalls) {
    process.chdir(path.join("/work", folder));
    const ts = createRequire(`${process.cwd()}/`)("typescript");
    const isBuild = ["-b", "--build"].includes(words[0]);
    const { options, fileNames } = ts.parseCommandLine(words.slice(isBuild ? 1 : 0));
    for (const name of ["outDir", "rootDir"]) if (options[name]) options[name] = path.resolve(options[name]);
    const projects = isBuild && fileNames.length ? fileNames : [options.project ?? "."];
    for (const project of projects) compileProject(ts, path.resolve(project), options);
  }
  return built;
}

// A validation runs the same tree many times, and keeps each result in `cacheFile` by a digest of the sources.
function compileOrReuse(settings, canary, cacheFile) {
  if (!cacheFile) return compile(settings, canary);
  const digest = crypto.createHash("sha256");
  for (const file of [...sourceFiles("/work")].sort()) {
    if (file !== canary) digest.update(`${file}\0`).update(fs.readFileSync(file)).update("\0");
  }
  const key = digest.digest("hex");
  const cache = fs.existsSync(cacheFile) ? JSON.parse(fs.readFileSync(cacheFile, "utf8")) : {};
  for (const [place, text] of Object.entries(cache[key]?.files ?? {})) writeFile(place, text);
  cache[key] ??= compile(settings, canary);
  fs.writeFileSync(cacheFile, JSON.stringify(cache));
  return cache[key];
}

module.exports = { compileOrReuse };
