import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { randomBytes } from "node:crypto";
import { chmodSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { fitSize, HIGH_DETAIL, ORIGINAL_DETAIL } from "../../src/image/fit.ts";
import {
	available,
	call,
	declaredTools,
	RUNTIMES,
	sandbox,
	say,
	toolNames,
	toolOutputs,
	until,
} from "../support/index.ts";
import { measure, png } from "./images.ts";

const small = png(40, 30);
const gif = Buffer.from("R0lGODlhAQABAIAAAP///wAAACH5BAEAAAAALAAAAAABAAEAAAICRAEAOw==", "base64");
const jpeg = await new Bun.Image(small).jpeg().buffer();
/** An Exif block whose orientation says to turn the picture a quarter. */
const turned = Buffer.from("ffe100224578696600004d4d002a00000008000101120003000000010006000000000000", "hex");
const files = {
	"small.png": small,
	"named-wrongly.jpg": small,
	"large.png": png(4000, 3000),
	"wide.png": png(2400, 100),
	"dot.gif": gif,
	"sideways.jpg": Buffer.concat([jpeg.subarray(0, 2), turned, jpeg.subarray(2)]),
	"cut.png": png(200, 200, randomBytes(201 * 200)).subarray(0, 9000),
	"cut.jpg": jpeg.subarray(0, -6),
	"trailing.jpg": Buffer.concat([jpeg, Buffer.from("more")]),
	"endless.png": small.subarray(0, -12),
	"checksum.png": Buffer.from(small).fill(0, small.length - 16, small.length - 12),
	"Shot at 1.00\u202fPM.png": small,
	"Capture d\u2019e\u0301cran.png": small,
	"vast.png": png(20_000, 20_000, Buffer.alloc(10)),
	"notes.png": "not an image",
	"empty.png": "",
	"folder/keep": "",
};
const INVALID = "unable to process image: invalid or unsupported image data";
const viewed = async (pi, input) => measure((await pi.toolOutput("view_image", input)).output[0].image_url);
const blind = (origin) => ({
	blind: {
		baseUrl: `${origin}/blind/v1`,
		api: "openai-responses",
		apiKey: "key",
		models: [{ id: "text", input: ["text"] }],
	},
});

describe.each(RUNTIMES)("view_image on %s", (runtime) => {
	let box;
	let pi;
	beforeAll(async () => {
		box = await sandbox({ runtime, files });
		pi = await box.rpc();
	});
	afterAll(() => box[Symbol.asyncDispose]());

	test("a small image arrives byte for byte, with no text, under any name for the path", async () => {
		for (const input of [
			{ path: "small.png" },
			{ path: "Shot at 1.00 PM.png" },
			{ path: "@Shot\\ at\\ 1.00\\ PM.png" },
			{ path: "Capture d'\u00e9cran.png" },
			{ path: Bun.pathToFileURL(join(box.cwd, "Shot at 1.00\u202fPM.png")).href },
			{ file_path: "named-wrongly.jpg" },
			{ image_path: join(box.cwd, "small.png") },
		]) {
			expect((await pi.toolOutput("view_image", input)).output).toEqual([
				expect.objectContaining({
					type: "input_image",
					image_url: `data:image/png;base64,${small.toString("base64")}`,
				}),
			]);
		}
	});

	test("a large image shrinks to the patch budget, a wide one to the model's limit", async () => {
		expect(await viewed(pi, { path: "large.png" })).toBe("png 1824x1368");
		expect(await viewed(pi, { path: "wide.png", detail: "high" })).toBe("png 2000x83");
	});

	test("a GIF becomes a PNG, and a photo is turned upright", async () => {
		expect(await viewed(pi, { path: "dot.gif" })).toBe("png 1x1");
		expect(await viewed(pi, { path: "sideways.jpg" })).toBe("jpeg 30x40");
	});

	test("a file with whole pixels in a flawed frame is encoded again", async () => {
		for (const path of ["trailing.jpg", "endless.png", "checksum.png"]) {
			const [{ image_url }] = (await pi.toolOutput("view_image", { path })).output;
			expect(await measure(image_url)).toEndWith(" 40x30");
			expect(image_url).not.toEndWith(files[path].toString("base64"));
		}
	});

	test("what is not a whole image is refused and stays out of history", async () => {
		for (const path of ["cut.png", "cut.jpg", "notes.png", "empty.png"])
			expect(await pi.tool("view_image", { path })).toBe(INVALID);
		expect(await pi.tool("view_image", { path: "vast.png" })).toContain("more than 150 megapixels");
		expect(await pi.tool("view_image", { path: "folder" })).toBe(`image path \`${box.cwd}/folder\` is not a file`);
		expect(await pi.tool("view_image", { path: "gone.png" })).toBe(
			`unable to locate image at \`${box.cwd}/gone.png\`: No such file or directory`,
		);
		expect(await pi.tool("view_image", {})).toStartWith("failed to parse function arguments: `path`");
		expect(await pi.tool("view_image", { path: "small.png", detail: "low" })).toContain('"high" or "original"');
	});
});

test("original detail keeps the pixels and is marked on the wire, after a resume too", async () => {
	await using box = await sandbox({ files });
	const pi = await box.rpc();
	expect(await viewed(pi, { path: "large.png", detail: "original" })).toBe("png 3669x2752");
	await pi.tool("view_image", { path: "small.png" });
	const sent = toolOutputs(box.last);
	expect(sent.map(({ output }) => output[0].detail)).toEqual(["original", "high"]);
	await pi.close();
	await box.print("again", ["--continue"]);
	expect(toolOutputs(box.last)).toEqual(sent);
});

test("outside the Codex family, original detail is neither declared nor sent", async () => {
	const models = [{ id: "eyes", input: ["text", "image"] }];
	const providers = (origin) => ({ seeing: { ...blind(origin).blind, models } });
	await using box = await sandbox({
		files,
		providers,
		model: "seeing/eyes",
		settings: { scope: { allProviders: "on" } },
	});
	const { output } = await (await box.rpc()).toolOutput("view_image", { path: "wide.png", detail: "original" });
	expect([await measure(output[0].image_url), output[0].detail]).toEqual(["png 2000x83", "auto"]);
	expect(declaredTools(box.last).find(({ name }) => name === "view_image").parameters.properties).toEqual({
		path: { type: "string" },
	});
});

test("Responses Lite gets no larger image and no detail", async () => {
	const models = [{ id: "openai-codex/gpt-6-sol", responses: { mode: "lite" } }];
	const agentFiles = { "extensions/pi-codex-minimal-tools/models.json": { version: 1, models } };
	await using box = await sandbox({ files, agentFiles });
	const { output } = await (await box.rpc()).toolOutput("view_image", { path: "wide.png", detail: "original" });
	expect([await measure(output[0].image_url), output[0].detail]).toEqual(["png 2000x83", undefined]);
});

test("an image too heavy as a PNG goes as a JPEG", async () => {
	await using box = await sandbox({ files: { "noise.png": png(2400, 2000, randomBytes(2401 * 2000)) } });
	const [{ image_url }] = (await (await box.rpc()).toolOutput("view_image", { path: "noise.png", detail: "original" }))
		.output;
	expect(image_url.length).toBeLessThan(ORIGINAL_DETAIL.maxBytes + 30);
	expect(await measure(image_url)).toStartWith("jpeg ");
});

test("images still work when the helper cannot run", async () => {
	const settings = { tools: { customRustBinariesDir: "~/broken" } };
	await using box = await sandbox({ files: { ...files, "square.png": png(1800, 1800) }, settings });
	box.write({ "broken/pi-codex": "not a program" }, box.home);
	const pi = await box.rpc();
	expect(await viewed(pi, { path: "square.png" })).toEndWith(" 1600x1600");
	expect(await viewed(pi, { path: "dot.gif" })).toBe("png 1x1");
	expect(await pi.tool("view_image", { path: "cut.png" })).toBe(INVALID);
});

test.skipIf(!available("pgrep"))(
	"small images share a helper, which is replaced if it dies and ends after a large image",
	async () => {
		await using box = await sandbox({ files });
		const pi = await box.rpc();
		const helpers = async () =>
			(await Bun.$`pgrep -P ${pi.process.pid} -f "helper image"`.nothrow().text()).split("\n").filter(Boolean);
		await viewed(pi, { path: "small.png" });
		const first = await helpers();
		await viewed(pi, { path: "wide.png" });
		expect([first.length, await helpers()]).toEqual([1, first]);

		process.kill(Number(first[0]), "SIGKILL");
		await until(async () => (await helpers()).length === 0);
		await viewed(pi, { path: "small.png" });
		expect(await helpers()).toHaveLength(1);
		await viewed(pi, { path: "large.png" });
		await until(async () => (await helpers()).length === 0);
	},
);

test("of many images asked for at once, three are decoded at a time", async () => {
	await using box = await sandbox({ files, settings: { tools: { customRustBinariesDir: "~/counting" } } });
	// It notes how many of its kind run, and fails, so that Pi's codec takes over.
	const helper =
		'#!/bin/sh\ntest "$2" = image || exit\ntouch "$0.$$"; sleep 0.3; ls "$0".* | wc -l >> "$HOME/counts"; rm "$0.$$"\n';
	box.write({ "counting/pi-codex": helper }, box.home);
	chmodSync(join(box.home, "counting", "pi-codex"), 0o755);
	box.backend.reply(Array.from({ length: 7 }, () => call("view_image", { path: "small.png" })));
	await box.print("look");
	expect(toolOutputs(box.last).map(({ output }) => output[0].type)).toEqual(Array(7).fill("input_image"));
	expect(Math.max(...box.read(join(box.home, "counts")).split("\n"))).toBeLessThanOrEqual(3);
});

test("a terminal with graphics shows the image", async () => {
	await using box = await sandbox({ files });
	box.backend.reply(call("view_image", { path: "small.png" }), say("seen"));
	const screen = await box.tui(["look"], { env: { KITTY_WINDOW_ID: "1" } });
	await screen.shows("seen");
	expect(screen.raw).toContain(small.toString("base64"));
});

test("an image that cannot be shown gets a row that says so", async () => {
	await using box = await sandbox();
	box.backend.reply(call("view_image", { path: "missing.png" }), say("not seen"));
	const screen = await box.tui(["look"]);
	expect(await screen.shows("not seen")).toContain("View missing.png (failed)");
});

test("the workspace-only setting refuses outside files, behind a link too", async () => {
	await using box = await sandbox({
		files: { "..small.png": small, "../outside.png": small },
		settings: { tools: { viewImageWorkspaceOnly: true } },
	});
	symlinkSync("../outside.png", join(box.cwd, "link.png"));
	const pi = await box.rpc();
	for (const path of ["../outside.png", "link.png"])
		expect(await pi.tool("view_image", { path })).toContain("outside the workspace");
	expect(await viewed(pi, { path: "..small.png" })).toBe("png 40x30");
});

describe("a model that cannot see", () => {
	const options = (viewImageFallback) => ({
		files,
		providers: blind,
		model: "blind/text",
		settings: { scope: { allProviders: "on" }, tools: { viewImageFallback } },
	});

	test("has no view_image by default", async () => {
		await using box = await sandbox(options(false));
		await box.print("hi");
		expect(toolNames(box.last)).toContain("apply_patch");
		expect(toolNames(box.last)).not.toContain("view_image");
	});

	test("gets a description from Luna through the Codex login", async () => {
		await using box = await sandbox(options(true));
		box.backend.reply(call("view_image", { path: "small.png" }), say("A grey rectangle."));
		await box.print("look");
		const [, { body, headers, input }] = box.backend.requests;
		expect([body.model, Boolean(headers["chatgpt-account-id"])]).toEqual(["gpt-6-luna", true]);
		expect(JSON.stringify(input)).toContain(small.toString("base64"));
		expect(toolOutputs(box.last)[0].output).toBe("A grey rectangle.");
	});

	test("sends nothing to Luna when Pi blocks images", async () => {
		await using box = await sandbox({ ...options(true), piSettings: { images: { blockImages: true } } });
		expect(await (await box.rpc()).tool("view_image", { path: "small.png" })).toContain("images.blockImages");
		expect(box.backend.requests.map(({ body }) => body.model)).toEqual(["text", "text"]);
	});

	test("is told when there is no login", async () => {
		await using box = await sandbox({ ...options(true), agentFiles: { "auth.json": {} } });
		expect(await (await box.rpc()).tool("view_image", { path: "small.png" })).toContain("Pi has no Codex login");
	});
});

test("any size fits the limits, and is never enlarged", async () => {
	const side = fc.integer({ min: 1, max: 40_000 });
	await fc.assert(
		fc.property(side, side, fc.constantFrom(HIGH_DETAIL, ORIGINAL_DETAIL), (width, height, limits) => {
			const fitted = fitSize({ width, height }, limits);
			expect(fitted.width).toBeWithin(1, Math.min(width, limits.maxWidth) + 1);
			expect(fitted.height).toBeWithin(1, Math.min(height, limits.maxHeight) + 1);
			expect(Math.ceil(fitted.width / 32) * Math.ceil(fitted.height / 32)).toBeLessThanOrEqual(limits.maxPatches);
		}),
		{ seed: 1, numRuns: 2_000 },
	);
});
