// Compiles a project whose tests run as JavaScript, with the project's own TypeScript and upstream's settings. It runs
// after the hidden tests are in place, so none of the project's build scripts, which a patch may edit, can alter them.
const { createRequire } = require("node:module");
const path = require("node:path");
const { writeFile } = require("./compile_cache.cjs");

const NOT_CODE = /\/(node_modules|tests?|spec|__tests__)\/|[./_-](test|spec)\.\w+$/;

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

module.exports = { compile };
