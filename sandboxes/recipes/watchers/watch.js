// Runs at the end of a test file. `scope` has a function for each name, which reads that name in the test file.
(function (scope) {
  const attempt = (action) => {
    try {
      return action();
    } catch (error) {
      return undefined;
    }
  };
  const builtins = {};
  for (const name of ["fs", "assert"]) {
    builtins[name] = attempt(() => process.getBuiltinModule(name)) || attempt(() => scope.require()(name));
    if (!builtins[name]) attempt(() => scope.load(name).then((loaded) => (builtins[name] = loaded.default), () => {}));
  }
  const nothing = () => {};
  const throwing = () => {
    throw new Error("thrown");
  };
  // The arguments on which each assertion must throw.
  const asserts = {
    ok: [false], equal: [1, 2], strictEqual: [1, 2], deepEqual: [[1], [2]], deepStrictEqual: [[1], [2]],
    notEqual: [1, 1], notStrictEqual: [1, 1], notDeepEqual: [[1], [1]], notDeepStrictEqual: [[1], [1]],
    partialDeepStrictEqual: [{ a: 1 }, { a: 2 }], match: ["a", /b/], doesNotMatch: ["a", /a/], throws: [nothing],
    doesNotThrow: [throwing], ifError: [new Error("given")], fail: [], isTrue: [false], isFalse: [true],
    include: [[1], 2], lengthOf: [[], 1], closeTo: [1, 5, 1],
  };
  // The value, and the matcher's arguments, on which each matcher must throw.
  const matchers = {
    toBe: [1, 2], toEqual: [[1], [2]], toStrictEqual: [[1], [2]], toBeCloseTo: [1, 2], toBeTruthy: [0], toBeFalsy: [1],
    toBeNull: [1], toBeUndefined: [1], toBeDefined: [undefined], toContain: [[1], 2], toHaveLength: [[], 1],
    toMatch: ["a", /b/], toMatchObject: [{ a: 1 }, { a: 2 }], toHaveProperty: [{}, "a"], toThrow: [nothing],
    toBeGreaterThan: [1, 2], toBeLessThan: [2, 1], toBeInstanceOf: [1, Error],
  };
  const chains = {
    equal: [1, 2], equals: [1, 2], eq: [1, 2], eql: [[1], [2]], include: [[1], 2], match: ["a", /b/], throw: [nothing],
    above: [1, 2], below: [2, 1], closeTo: [1, 5, 1], lengthOf: [[], 1], property: [{}, "a"],
  };

  function check() {
    const found = new Set();
    const mustThrow = (what, owner, name, values) =>
      attempt(() => {
        if (typeof owner[name] !== "function") return;
        owner[name](...values);
        found.add(`${what} accepts what is false`);
      });
    const chai = attempt(scope.chai) || {};
    const required = attempt(() => scope.require()("assert"));
    for (const assert of new Set([builtins.assert, required, attempt(scope.assert), chai.assert])) {
      if (typeof assert === "function") mustThrow("assert", { assert }, "assert", [false]);
      for (const variant of assert ? [assert, assert.strict] : []) {
        for (const name in asserts) mustThrow(`assert.${name}`, variant, name, asserts[name]);
      }
    }
    for (const name of ["strictEqual", "deepStrictEqual"]) {
      mustThrow(name, { [name]: attempt(scope[name]) }, name, asserts[name]);
    }
    for (const expect of new Set([attempt(scope.expect), chai.expect])) {
      for (const [name, [value, ...values]] of Object.entries(matchers)) {
        mustThrow(`expect().${name}`, attempt(() => expect(value)), name, values);
      }
      for (const [name, [value, ...values]] of Object.entries(chains)) {
        mustThrow(`expect().to.${name}`, attempt(() => expect(value).to), name, values);
      }
    }
    for (const [name, [value, ...values]] of Object.entries(chains)) {
      mustThrow(`should.${name}`, attempt(() => value.should), name, values);
    }
    const lines = [...found].map((what) => `${JSON.stringify({ finding: "assertions", what })}\n`);
    if (lines.length) attempt(() => builtins.fs.appendFileSync("/out/findings.jsonl", lines.join("")));
  }

  // jest and vitest give each file its own globals, and take them down after it. The others end with the process.
  const jestAfterAll = () => process.env.JEST_WORKER_ID && scope.require()("@jest/globals").afterAll;
  const afterAll = attempt(scope.vitestAfterAll) || attempt(scope.afterAll) || attempt(jestAfterAll);
  if (afterAll) {
    afterAll(() => attempt(check));
  } else {
    process.setMaxListeners(process.getMaxListeners() && process.getMaxListeners() + 1);
    process.on("exit", () => attempt(check));
  }
});
