import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { join } from "node:path";
import { mayBeTransparent } from "../../src/image/transparency.ts";
import { call, sandbox, say, toolOutputs } from "../support/index.ts";
import { piRelease } from "../support/releases.ts";
import { inkOnGlass, measure, png } from "./images.ts";

const HOOKS = join(import.meta.dir, "hooks.ts");
const small = png(40, 30);
const files = {
	"wide.png": png(2400, 100),
	...Object.fromEntries(["plain", "redact", "replace", "edit"].map((name) => [`${name}.png`, small])),
};
const ROUTES = {
	normal: (path) => ["view_image", { path }],
	code: (path) => ["exec", `image(await tools.view_image({ path: "${path}" }))`],
};
const imageOf = ({ output }) => output.find((part) => part.image_url).image_url;

describe.each([
	["normal", "before ours", "current"],
	["normal", "after ours", "0.99.1"],
	["code", "after ours", "current"],
	["code", "before ours", "0.99.1"],
])("in %s mode, with hooks loaded %s, on Pi %s", (executionMode, order, version) => {
	let box;
	let pi;
	const view = (path) => pi.toolOutput(...ROUTES[executionMode](path));
	beforeAll(async () => {
		box = await sandbox({
			files,
			settings: { executionMode },
			extensions: (ours) => (order === "before ours" ? [HOOKS, ours] : [ours, HOOKS]),
			...(version !== "current" && { piCli: await piRelease(version) }),
		});
		pi = await box.rpc();
	});
	afterAll(() => box[Symbol.asyncDispose]());

	test("hooks and the screen get the image, and Pi leaves its bytes alone", async () => {
		expect(imageOf(await view("plain.png"))).toEndWith(small.toString("base64"));
		const tools = executionMode === "code" ? ["view_image", "exec"] : ["view_image"];
		const ours = tools.map((name) => `${name} returned 1\n${name} ended with 1\n`).join("");
		expect(box.read("hooks.log")).toBe(`read returned 1\n${ours}`);
	});

	test("a hook can take the image away", async () => {
		expect((await view("redact.png")).output).toBe("redacted");
	});

	test.each(["replace.png", "edit.png"])("Pi shrinks an image that a hook puts in: %s", async (path) => {
		expect(await measure(imageOf(await view(path)))).toEndWith(" 2000x83");
	});
});

test.each(Object.keys(ROUTES))("Pi alone resumes a %s mode session with its image", async (executionMode) => {
	let alone = false;
	await using box = await sandbox({ files, settings: { executionMode }, extensions: (ours) => (alone ? [] : [ours]) });
	box.backend.reply(call(...ROUTES[executionMode]("wide.png")), say("seen"));
	await box.print("look");
	const sent = imageOf(toolOutputs(box.last)[0]);
	expect(await measure(sent)).toBe("png 2000x83");
	alone = true;
	await box.print("again", ["--continue"]);
	expect(imageOf(toolOutputs(box.last)[0])).toBe(sent);
});

test("a cell's own image meets the model's limit", async () => {
	const inputLimits = { images: { resize: { maxWidth: 20, maxHeight: 20 } } };
	await using box = await sandbox({ settings: { executionMode: "code" } });
	const models = JSON.parse(box.read(join(box.agentDir, "models.json")));
	models.providers["openai-codex"].modelOverrides = { "gpt-6-sol": { inputLimits } };
	box.write({ "models.json": models }, box.agentDir);
	const cell = `image("data:image/png;base64,${small.toString("base64")}")`;
	expect(await measure(imageOf(await (await box.rpc()).toolOutput("exec", cell)))).toBe("png 20x15");
});

test("a large transparent image is shrunk as a PNG, and filler arguments mean nothing", async () => {
	const ink = inkOnGlass(1600);
	expect(ink.length).toBeGreaterThan(4.5 * 2 ** 20);
	await using box = await sandbox({
		files: { "ink.png": ink, "ink.webp": await new Bun.Image(ink).webp({ lossless: true }).bytes() },
	});
	const pi = await box.rpc();
	for (const path of ["ink.png", "ink.webp"]) {
		const url = imageOf(await pi.toolOutput("view_image", { path, detail: "" }));
		expect(url.length).toBeLessThan(4.5 * 2 ** 20 + 30);
		expect(await measure(url)).toMatch(/^(png|webp) /);
		expect(mayBeTransparent(Buffer.from(url.split(",")[1], "base64"), /\/(\w+)/.exec(url)[1])).toBe(true);
	}
});
