/** A whole task in each mode against the strict backend. Two judges that we did not write then check what was sent. */
import { expect, test } from "bun:test";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { lazy } from "../../src/common/values.ts";
import { available, call, declaredTools, ROOT, sandbox, say, think, toEvents } from "../support/index.ts";
import { expectTaskFinishes, PATCH, TASK_FILES } from "./task.ts";

const SCENES = {
	structured: { settings: { compaction: { method: "v2" } } },
	code: { settings: { executionMode: "code", compaction: { method: "v2" } } },
	notebook: { settings: { executionMode: "notebook" } },
	"structured, on OpenAI's API": {
		model: "openai/gpt-6.2-sol",
		settings: { openai: { fast: true }, tools: { webSearchMode: "declared", imageGenerationMode: "declared" } },
		providers: (origin) => ({ openai: { baseUrl: `${origin}/v1`, apiKey: "sk-key" } }),
	},
};

/** Resolves to the requests that the task took. */
async function doTask(options) {
	await using box = await sandbox({ files: TASK_FILES, ...options });
	await expectTaskFinishes(box, await box.rpc(), options.settings.executionMode);
	return [...box.backend.prewarms, ...box.backend.requests];
}

const tasks = Object.fromEntries(Object.entries(SCENES).map(([name, options]) => [name, lazy(() => doTask(options))]));
async function allRequests() {
	const requests = [];
	for (const task of Object.values(tasks)) requests.push(...(await task()));
	return requests;
}

test.each(Object.keys(SCENES))("a whole task finishes: %s", async (name) => {
	const requests = await tasks[name]();
	const functions = requests.flatMap(declaredTools).filter(({ type }) => type === "function");
	expect([...new Set(functions.map(({ strict }) => strict))]).toEqual([false]);
});

test("our requests and the backend's events fit the types of OpenAI's own package", async () => {
	// These belong to the Codex backend's socket, which the package does not describe.
	const bodies = (await allRequests()).map(({ body: { client_metadata, generate, type, ...body } }) =>
		structuredClone(body),
	);
	const items = [think("hm"), say("hi"), call("run", { a: 1 }), call("apply_patch", PATCH)];
	// The service sends a freeform call with a `status` and needs it back, as Pi's own replay notes. The types omit it.
	for (const item of [...items, ...bodies.flatMap(({ input }) => input)])
		if (item.type === "custom_tool_call") delete item.status;
	// The package adds `output_text` itself; the server does not send it.
	const events = toEvents("resp_1", { items }).map((event) =>
		event.response ? { ...event, response: { ...event.response, output_text: "" } } : event,
	);
	const typed = (type, values) =>
		values.map((value, at) => `export const ${type}${at}: Api.${type} = ${JSON.stringify(value, null, 1)};`);
	const source = [
		'import type * as Api from "openai/resources/responses/responses";',
		...typed("ResponseCreateParamsStreaming", bodies),
		...typed("ResponseStreamEvent", events),
		"// @ts-expect-error This shows that the judge can fail.",
		'export const wrong: Api.ResponseCreateParamsStreaming = { stream: true, input: [{ type: "function_call" }] };',
	];
	// The file must lie in the project, to find the package.
	mkdirSync(join(ROOT, ".cache"), { recursive: true });
	const dir = mkdtempSync(join(ROOT, ".cache", "wire-"));
	await Bun.write(join(dir, "wire.ts"), source.join("\n"));
	const flags = "--ignoreConfig --noEmit --strict --skipLibCheck --module preserve --target esnext".split(" ");
	const { stdout, exitCode } = await Bun.$`${process.execPath} x tsc ${flags} ${join(dir, "wire.ts")}`
		.cwd(ROOT)
		.nothrow()
		.quiet();
	rmSync(dir, { recursive: true });
	expect([stdout.toString(), exitCode]).toEqual(["", 0]);
});

const python = process.env.PI_CODEX_TEST_LLGUIDANCE;
const JUDGE = `
import json, sys
from llguidance import LLMatcher, LLTokenizer
def accepts(lark, text):
    matcher = LLMatcher(LLTokenizer("byte"), LLMatcher.grammar_from_lark(lark), log_level=0)
    return matcher.consume_tokens(list(text.encode())) and matcher.is_accepting()
print(json.dumps([[LLMatcher.validate_grammar(lark), accepts(lark, text)] for lark, text in json.load(sys.stdin)]))`;

test.skipIf(!available("llguidance", python ?? ""))(
	"llguidance takes our grammars, and they take real input",
	async () => {
		const custom = (await allRequests()).flatMap(declaredTools).filter(({ format }) => format?.syntax === "lark");
		const grammars = Object.fromEntries(custom.map(({ name, format }) => [name, format.definition]));
		const patch = (body) => `*** Begin Patch\n${body}*** End Patch\n`;
		const samples = [
			["apply_patch", PATCH, true],
			["apply_patch", patch("*** Add File: né w.txt\n+日本語\n+\n*** Delete File: old\n"), true],
			["apply_patch", patch("*** Update File: a\n*** Move to: b\n@@ def f():\n x\n-y\n+z\n*** End of File\n"), true],
			["apply_patch", patch("*** Add File: a\nno plus sign\n"), false],
			["apply_patch", patch(""), false],
			["exec", 'const a = "é";\r\ntext(a)', true],
			["exec", "", false],
		];
		expect(Object.keys(grammars).sort()).toEqual(["apply_patch", "exec"]);
		const input = Response.json(samples.map(([name, text]) => [grammars[name], text]));
		const verdicts = await Bun.$`${python} -c ${JUDGE} < ${input}`.json();
		expect(verdicts).toEqual(samples.map(([, , accepted]) => ["", accepted]));
	},
);
