// A reporter for vitest. It reads the tree of tasks, which has kept its shape while the hooks have changed.
import { createRequire } from "node:module";

const events = createRequire("/fullbench/")("./events.cjs");
const { checkTypes } = createRequire("/fullbench/")("./runner.json");
const isOver = (task) => ["pass", "fail", "skip", "todo"].includes(task.result?.state);

function report(file, tasks, titles) {
  for (const task of tasks) {
    if (task.tasks && task.result?.errors?.length && !file.meta?.typecheck) events.broken(file.filepath);
    const status = !task.fails && { pass: "passed", fail: "failed" }[task.result?.state];
    if (task.tasks) report(file, task.tasks, [...titles, task.name]);
    else events.result(file.filepath, [...titles, task.name], status || "skipped", task, file.id, task.result?.note);
  }
}

export default class {
  reported = new Set();

  onInit(vitest) {
    this.vitest = vitest;
    // The command line's own switch for this does not reach a workspace's projects.
    for (const { config } of vitest.projects) {
      if (config.typecheck && !checkTypes) config.typecheck.enabled = false;
    }
  }

  look(atEnd) {
    const running = [];
    for (const file of this.vitest.state.getFiles()) {
      if (this.reported.has(file.id)) continue;
      if (atEnd || (isOver(file) && !file.meta?.typecheck)) {
        this.reported.add(file.id);
        report(file, file.tasks, []);
        if (file.result?.errors?.length) events.broken(file.filepath);
        events.done(file.filepath);
      } else if (["run", "queued"].includes(file.result?.state) || file.mode === "queued") {
        running.push(file.filepath);
      }
    }
    events.busy(running);
    if (!atEnd) return;
    for (const error of this.vitest.state.getUnhandledErrors()) {
      if (error?.VITEST_TEST_PATH) events.broken(error.VITEST_TEST_PATH);
    }
    events.finished();
  }

  onTestModuleQueued = () => this.look(false);
  onTaskUpdate = () => this.look(false);
  onFinished = () => this.look(true);
  onTestRunEnd = () => this.look(true);
}
