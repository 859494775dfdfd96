// Has a test runner leave out the tests in $LOOPBOT_LEAVE_OUT. Node loads it in the sandbox, before every program.
const names = require("fs").readFileSync(process.env.LOOPBOT_LEAVE_OUT, "utf8").split("\n").filter(Boolean);
const titleOf = (name) => name.split("::").pop();
const afterFile = (name) => name.replace(/^.*?\.[cm]?[jt]sx?::/, "");
const files = names.map(afterFile).filter((title) => /\.[cm]?[jt]sx?$/.test(title)); // those that did not load
const runner = /(?:^|\/)_?(jest|vitest|mocha)(?:\.[cm]?js)?$/.exec(process.argv[1] ?? "")?.[1];

if (runner) {
  // Each matches a pattern against a test's title, after those of its suites.
  const inFull = {
    jest: (name) => name.slice(name.indexOf("::") + 2),
    mocha: (name) => name.replace("::", " "),
    vitest: (name) => (afterFile(name) === name ? name.slice(name.indexOf("::") + 2) : afterFile(name)),
  }[runner];
  const asPattern = (text) => text.trim().replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replaceAll(" > ", "(?: >)? ");
  const others = `^(?! ?(?:${names.map(inFull).map(asPattern).join("|")})$)`;
  process.argv.push(`${runner === "mocha" ? "--grep" : "--testNamePattern"}=${others}`);
  const asGlob = (file) => file.replace(/[\\*?!+@|()[\]{}]/g, "\\$&");
  if (runner === "vitest") process.argv.push(...files.map((file) => `--exclude=${asGlob(file)}`));
} else if (process.env.NODE_TEST_CONTEXT && !process.env.LOOPBOT_IN_A_TEST) {
  process.env.LOOPBOT_IN_A_TEST = "1"; // so that a program which a test starts is left alone
  if (files.some((file) => require("path").resolve(file) === process.argv[1])) process.exit(0);
  const plain = (name) => titleOf(name).replace(/\s/g, ""); // as a report does not keep white space
  const titles = new Set(names.map(plain));
  // Node's own runner cannot skip a test that has begun, but the failure of a to-do does not count.
  require("node:test").beforeEach((test) => void (titles.has(plain(test.name)) && test.todo()));
}
