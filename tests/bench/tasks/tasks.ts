/**
 * Whole tasks with real programs. `play` is what the scripted model does, and `check` is a shell script that proves the
 * end state. Builds and test suites are stretched with sleeps, so that they take as long on every machine:
 * `ownSeconds` is that time, which no agent can save.
 */
const PRICE =
	"function total(items) {\n  return items.reduce((sum, item) => sum + item.price, 0);\n}\nmodule.exports = { total };\n";
const PRICE_TEST = `const { equal } = require("node:assert");
equal(require("./price.js").total([{ price: 2, count: 3 }]), 6);
console.log("1 passed");\n`;
const SHOP = { "price.js": PRICE, "price.test.js": PRICE_TEST };
const FIX = [
	"price.js",
	"  return items.reduce((sum, item) => sum + item.price, 0);",
	"  return items.reduce((sum, item) => sum + item.price * item.count, 0);",
];

function expectIn(text, pattern) {
	const found = pattern.exec(text);
	if (!found) throw new Error(`${pattern} is not in the result`);
	return found;
}

/** Compiles twenty C files with make, and prints a line for each. */
export function build(seconds) {
	const units = Array.from({ length: 20 }, (_, n) => `unit${n}`);
	return {
		name: `A ${seconds} s build`,
		ownSeconds: seconds,
		files: {
			...Object.fromEntries(
				units.map((unit, n) => [`${unit}.c`, `int ${n === 0 ? "main" : unit}(void) { return 0; }\n`]),
			),
			Makefile: `app: ${units.map((unit) => `${unit}.o`).join(" ")}\n\tcc -o app *.o\n%.o: %.c\n\tcc -c $<\n\t@sleep ${seconds / units.length}\n`,
		},
		play: async (model) => expectIn(await model.run("make"), /cc -o app/),
		check: "./app",
	};
}

const SERVER = `const server = require("node:http").createServer((_, response) => response.end("healthy\\n"));
server.listen(0, "127.0.0.1", () => console.log("Listening on http://127.0.0.1:" + server.address().port));\n`;
const ADDRESS = /http:\/\/127\.0\.0\.1:\d+/;
/** No process is left in the project's folder but the check itself and the agent's own. */
const noneRuns = (script) =>
	`for p in $(pgrep -f '^[^ ]*(node|python3) .*${script}'); do [ ! /proc/$p/cwd -ef . ]; done`;

export const SERVER_READY = {
	name: "A dev server is ready",
	files: { "server.js": SERVER },
	play: (model) => model.start("node server.js", ADDRESS),
	check: "true",
};

const LOG_LINE = (n) => `2026-03-01T10:00:00Z INFO request ${n} served in ${n % 97} ms`;

export const TASKS = [
	{
		name: "A failing test",
		files: SHOP,
		async play(model) {
			expectIn(await model.run("node price.test.js"), /2 == 6/);
			await model.run("cat price.js");
			await model.edit(FIX);
			expectIn(await model.run("node price.test.js"), /1 passed/);
		},
		check: "node price.test.js",
	},
	build(100),
	{
		name: "A 30 s test suite, twice",
		ownSeconds: 60,
		files: {
			...SHOP,
			"suite.js": `let done = 0;
const timer = setInterval(() => {
  console.log("ok " + ++done);
  if (done === 30) { clearInterval(timer); require("./price.test.js"); }
}, 1000);\n`,
		},
		async play(model) {
			expectIn(await model.run("node suite.js"), /2 == 6/);
			await model.edit(FIX);
			expectIn(await model.run("node suite.js"), /1 passed/);
		},
		check: "node price.test.js",
	},
	{
		name: "A dev server and a request",
		files: { "server.js": SERVER },
		async play(model) {
			const server = await model.start("node server.js", ADDRESS);
			expectIn(await model.run(`curl -s ${expectIn(server.output, ADDRESS)[0]} | tee answer`), /healthy/);
			await model.stop(server);
		},
		check: `grep -q healthy answer; ${noneRuns("server.js")}`,
	},
	{
		name: "A test watcher",
		files: SHOP,
		async play(model) {
			const watcher = await model.start("node --watch price.test.js", /Failed running/);
			await model.edit(FIX);
			await model.read(watcher, /1 passed/);
			await model.stop(watcher);
		},
		check: "node price.test.js",
	},
	{
		name: "A debugger",
		files: {
			"mean.py":
				"def mean(values):\n    count = len(values) - 1\n    return sum(values) / count\n\nprint(mean([2, 4]))\n",
		},
		async play(model) {
			const pdb = await model.converse("python3 -m pdb mean.py", /\(Pdb\)/);
			await pdb.type("break 3");
			await pdb.type("continue");
			expectIn(await pdb.type("p count"), /\b1\r?\n/);
			await pdb.type("quit");
			await model.edit(["mean.py", "    count = len(values) - 1", "    count = len(values)"]);
		},
		check: 'test "$(python3 mean.py)" = 3.0',
	},
	{
		name: "A REPL with 2 s queries",
		ownSeconds: 4,
		files: {
			"db.py": "import time\ndef count(table):\n    time.sleep(2)\n    return {'users': 1234, 'orders': 5678}[table]\n",
		},
		async play(model) {
			const python = await model.converse("python3 -q -i", />>> /);
			expectIn(await python.type("import db; users = db.count('users'); users", /1234/), /1234/);
			await python.type("orders = db.count('orders'); orders", /5678/);
			await python.type("open('answer', 'w').write(str(users + orders)); exit()", /exited/);
		},
		check: "grep -q 6912 answer",
	},
	{
		name: "A generator's questions",
		files: {
			"create.py":
				"name = input('Project name: ')\nif input('Create it? [y/N] ') == 'y':\n    open(name, 'w').close()\n    print('Created')\n",
		},
		async play(model) {
			const generator = await model.converse("python3 create.py", /Project name:/);
			await generator.type("shop", /\[y\/N\]/);
			expectIn(await generator.type("y", /Created/), /Created/);
		},
		check: "test -e shop",
	},
	{
		name: "A rebase with a conflict",
		setup: `git init -qb main; echo 'port = 80' > app.ini; git add .; git commit -qm start
			git checkout -qb topic; echo 'port = 8080' > app.ini; git commit -qam topic
			git checkout -q main; echo 'port = 443' > app.ini; git commit -qam main; git checkout -q topic`,
		async play(model) {
			expectIn(await model.run("git rebase main"), /CONFLICT/);
			const [conflict] = expectIn(await model.run("cat app.ini"), /<<<<<<<.*>>>>>>>[^\n]*/s);
			await model.edit(["app.ini", conflict, "port = 8443"]);
			const said = await model.run("git add app.ini && git rebase --continue", /Vim: /);
			if (!said.includes("Successfully rebased")) await model.run("GIT_EDITOR=true git rebase --continue");
		},
		check: "test ! -e .git/rebase-merge; git merge-base --is-ancestor main topic; grep -q 8443 app.ini",
	},
	{
		name: "A patch that misses",
		files: { ...SHOP, "price.js": PRICE.replace("item.price, 0", "Number(item.price), 0") },
		async play(model) {
			const present = / {2}return items\.reduce.*Number.*;/;
			const said = await model.edit(FIX);
			const [line] = present.exec(said) ?? expectIn(await model.run("cat price.js"), present);
			await model.edit([FIX[0], line, FIX[2]]);
			expectIn(await model.run("node price.test.js"), /1 passed/);
		},
		check: "node price.test.js",
	},
	{
		name: "An error in a 5 MB log",
		files: {
			"app.log": Array.from({ length: 90_000 }, (_, n) =>
				n === 41_000 ? "2026-03-01T10:00:00Z ERROR pool size 2 is too small" : LOG_LINE(n),
			).join("\n"),
			"app.ini": "pool = 2\n",
		},
		async play(model) {
			if (!(await model.run("cat app.log")).includes("ERROR"))
				expectIn(await model.run("grep ERROR app.log"), /pool size/);
			await model.edit(["app.ini", "pool = 2", "pool = 20"]);
		},
		check: "grep -q 'pool = 20' app.ini",
	},
	{
		name: "A rename in 8 files",
		files: {
			"lib.js": "exports.getUser = () => 1;\n",
			...Object.fromEntries(Array.from({ length: 7 }, (_, n) => [`use${n}.js`, `require("./lib.js").getUser();\n`])),
		},
		async play(model) {
			const found = [...(await model.run("grep -H getUser *.js")).matchAll(/^(\w+\.js):(.*)$/gm)];
			await model.edit(...found.map(([, path, line]) => [path, line, line.replace("getUser", "loadUser")]));
			await model.run("for file in use*.js; do node $file; done");
		},
		check: "test $(grep -l loadUser *.js | wc -l) = 8",
	},
	{
		name: "A worker that ignores Ctrl+C",
		files: {
			"worker.js": 'process.on("SIGINT", () => {});\nconsole.log("Worker ready");\nsetInterval(() => {}, 1000);\n',
		},
		play: async (model) => model.stop(await model.start("node worker.js", /ready/)),
		check: `sleep 0.2; ${noneRuns("worker.js")}`,
	},
];
