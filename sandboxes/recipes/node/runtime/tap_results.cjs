// Reads the TAP that tap or AVA wrote for one test file.
const POINT = /^(not )?ok \d+(?: -)?(?: (.*?))??(?: # (SKIP|TODO|time=)(.*?))?( \{)?$/i;
const FAILED_HOOK = /^(before|after)(Each)?(\.always)? hook\b/;

// Returns the results as [titles, status, reason], and whether the file ran to its end with no hook failing.
// A result is a subtest at any depth, or a test point at the top. The assertions inside a subtest only decide it.
function readTap(text) {
  const results = [];
  const open = [];
  let [points, planned, isSpoiled, yamlEnd] = [0, undefined, false, undefined];
  for (const line of text.split("\n")) {
    const content = line.trimStart();
    const indent = line.length - content.length;
    const depth = Math.floor(indent / 4);
    if (yamlEnd !== undefined) {
      if (line === yamlEnd) yamlEnd = undefined;
    } else if (content === "---") {
      yamlEnd = `${" ".repeat(indent)}...`;
    } else if (content.startsWith("# Subtest")) {
      open.length = depth;
      open[depth] = content.replace(/^# Subtest:? ?/, "");
    } else if (/^1\.\.\d+/.test(line)) {
      planned = parseInt(line.slice(3), 10);
    } else if (content.startsWith("Bail out!")) {
      isSpoiled = true;
    } else if (POINT.test(content)) {
      const [, isFailed, title = "", directive = "", reason, opensSubtest] = POINT.exec(content);
      const isSkipped = /skip|todo/i.test(directive);
      const status = isSkipped ? "skipped" : isFailed ? "failed" : "passed";
      if (depth === 0 || open[depth] !== undefined || opensSubtest) {
        results.push([[...open.slice(0, depth), title], status, isSkipped ? reason.trim() : undefined]);
      }
      if (depth === 0) points += 1;
      if (depth === 0 && isFailed && FAILED_HOOK.test(title)) isSpoiled = true;
      open.length = depth;
      // A buffered subtest has its result first, and then its content in braces.
      if (opensSubtest) open[depth] = title;
    } else if (content === "}") {
      open.length = depth;
    }
  }
  // The points are not checked against the plan, since AVA's leaves out hooks and counts tests that never ended.
  return { results, isComplete: planned !== undefined && (points > 0 || planned === 0) && !isSpoiled };
}

module.exports = { readTap };
