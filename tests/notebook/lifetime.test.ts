import { expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { cell, cellId, helpersOf, isAlive, NOTEBOOK, statuses } from "../code-mode/support.ts";
import { sandbox, until } from "../support/index.ts";

/** All that the Notebook has on disk, with small values decoded from their manifests. */
function savedText(box) {
	const root = join(box.agentDir, "pi-codex/notebook");
	const files = (existsSync(root) ? readdirSync(root, { recursive: true }) : []).map((name) => join(root, name));
	const texts = files.filter((path) => statSync(path).isFile()).map((path) => readFileSync(path, "latin1"));
	return texts.join("\n").replace(/"inline":"(.*?)"/g, (_, base64) => atob(base64));
}

/** Children in the kernel's group, in a group of their own, and in a session of their own. */
const START_CHILDREN = `text([
	Bun.spawn(["sleep", "60"]).pid,
	(await Bun.$\`bash -c \${"set -m; sleep 60 >/dev/null 2>&1 & echo $!"}\`.text()).trim(),
	require("node:child_process").spawn("sleep", ["60"], { detached: true, stdio: "ignore" }).pid,
].join(" "))`;

test.each(["quits", "is killed", "is killed while a cell spins"])(
	"when a Pi without a session file %s, its kernel's children and checkpoints go with it",
	async (how) => {
		await using box = await sandbox({ settings: NOTEBOOK });
		const pi = await box.rpc(["--no-session", "--approve"]);
		await cell(pi, "const own = 'secret-one'; globalThis.shared = 'secret-two'");
		await pi.tool("notebook", { action: "restart" });
		expect(await cell(pi, "text(own + shared)")).toBe("secret-onesecret-two");
		expect(savedText(box)).toContain("secret-one");
		const started = (await cell(pi, START_CHILDREN)).split(" ");
		const children = process.platform === "linux" ? started : started.slice(0, 1);
		expect(children.every(isAlive)).toBe(true);
		if (how.endsWith("spins")) cellId(await pi.tool("exec", "yield_control(); while (true) {}"));

		const processes = [...children, ...helpersOf(pi, "notebook")];
		if (how === "quits") await pi.close();
		else pi.process.kill("SIGKILL");
		await until(() => !processes.some(isAlive));
		await until(() => readdirSync(join(box.agentDir, "pi-codex/notebook/temporary")).length === 0);
		expect(savedText(box)).toBe("");
	},
);

test("a session without a file reads the project's bindings, changes none, and clears what a dead Pi left", async () => {
	const abandoned = { "pi-codex/notebook/temporary/99999999/a/session/manifest.json": "abandoned" };
	await using box = await sandbox({ settings: NOTEBOOK, agentFiles: abandoned });
	const saved = await box.rpc(["--approve"]);
	await cell(saved, "globalThis.shared = 'kept'");
	await saved.close();
	expect(savedText(box)).not.toContain("abandoned");

	const pi = await box.rpc(["--no-session", "--approve"]);
	expect(await cell(pi, "text(shared); shared = 'secret'; const own = 'secret'")).toBe("kept");
	expect(statuses(box.last)[0]).toStartWith("This session is not saved");
	await pi.send("clone");
	expect(await cell(pi, "text([shared, own])")).toBe('["secret","secret"]');
	await pi.send("new_session");
	expect(await cell(pi, "text([shared, typeof own])")).toBe('["kept","undefined"]');
	await pi.close();
	expect(savedText(box)).toContain("kept");
	expect(savedText(box)).not.toContain("secret");
});

test("a checkpoint really saves after another Pi has reset the session or released a project binding", async () => {
	await using box = await sandbox({ settings: NOTEBOOK });
	const one = await box.rpc(["--approve"]);
	await cell(one, "const small = 1, large = 'x'.repeat(5000); globalThis.gone = 2; globalThis.moved = 3");
	await one.tool("notebook", { action: "checkpoint" });
	const two = await box.rpc(["--approve", "--continue"]);
	await two.tool("notebook", { action: "reset" });
	await cell(two, "moved = 4");
	await two.tool("notebook", { action: "release", names: ["gone"] });
	await two.close();
	expect(await one.tool("notebook", { action: "checkpoint" })).toBe(
		"Saved 4 bindings.\nAnother session has saved a newer moved, which a restart loads.",
	);
	await one.tool("notebook", { action: "restart" });
	expect(await cell(one, "text([small, large.length, gone, moved])")).toBe("[1,5000,2,4]");
});
