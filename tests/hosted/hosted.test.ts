import { describe, expect, test } from "bun:test";
import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { call, declaredTools, KEYS, messages, RUNTIMES, sandbox, say, toolNames } from "../support/index.ts";
import { png } from "../view-image/images.ts";

const picture = png(40, 30);
const base64 = picture.toString("base64");
const DECLARED = { tools: { webSearchMode: "declared", imageGenerationMode: "declared" } };
const SEARCH = "POST /backend-api/codex/alpha/search";
const DRAW = "POST /backend-api/codex/images/generations";
const QUERY = { search_query: [{ q: "tide tables" }] };
const profiles = (...models) => ({ "extensions/pi-codex-minimal-tools/models.json": { version: 1, models } });
const drawn = () => Response.json({ created: 1, data: [{ b64_json: base64 }] });

/** Answers a route, and returns the requests that it gets. */
function serve(box, route, answer) {
	const seen = [];
	box.backend.routes.set(route, async (request) => {
		seen.push({ headers: Object.fromEntries(request.headers), body: await request.json() });
		return answer();
	});
	return seen;
}

function saved(box, dir = ".pi/openai-codex-images") {
	const names = readdirSync(join(box.cwd, dir)).sort();
	for (const name of names) expect(readFileSync(join(box.cwd, dir, name))).toEqual(picture);
	return names;
}

const searchCall = {
	type: "web_search_call",
	id: "ws_1",
	status: "completed",
	action: {
		type: "search",
		query: "tide tables",
		sources: [1, 2, 3, 4, 5].map((n) => ({ url: `https://tides.example/${n}` })),
	},
	results: [{ url: "https://tides.example/1", title: "High \x1b]0;owned\x07water" }],
};

describe.each(RUNTIMES)("on demand, on %s", (runtime) => {
	test("the tools cost no schema until tool_search finds them, and stay found after a resume", async () => {
		await using box = await sandbox({ runtime });
		const seen = serve(box, SEARCH, () => Response.json({ output: "Tides (https://tides.example/)" }));
		const pi = await box.rpc();
		await pi.prompt("hi");
		expect(toolNames(box.last)).not.toContainAnyValues(["web_search", "image_generation"]);
		expect(declaredTools(box.last).find(({ name }) => name === "tool_search").description).toContain("web search");

		expect(await pi.tool("tool_search", { query: "web search" })).toContain("web_search");
		expect(box.last.body.previous_response_id).toBeString();
		expect(await pi.tool("web_search", QUERY)).toBe("Tides (https://tides.example/)");
		expect(seen[0].body).toEqual({
			id: (await pi.send("get_state")).sessionId,
			model: "gpt-6-sol",
			input: [{ type: "message", role: "user", content: [{ type: "input_text", text: "use web_search" }] }],
			commands: QUERY,
			settings: { allowed_callers: ["direct"], external_web_access: true },
			max_output_tokens: 10_000,
		});
		for (const name of ["authorization", "chatgpt-account-id"])
			expect(seen[0].headers[name]).toBe(box.last.headers[name]);

		const { input } = box.last;
		await pi.close();
		expect(await (await box.rpc(["--continue"])).tool("web_search", QUERY)).toContain("Tides");
		expect(box.last.input.slice(0, input.length)).toEqual(input);
	});
});

describe("which tools a model gets", () => {
	const active = `export default (pi) => pi.registerCommand("active", { handler: async (_, ctx) => ctx.ui.notify(pi.getActiveTools().join(" ")) });`;
	const agentFiles = { "extensions/active.ts": active };

	test("none, and no tool_search, when both are off", async () => {
		await using box = await sandbox({ settings: { tools: { webSearchMode: "off", imageGenerationMode: "off" } } });
		await box.print("hi");
		expect(toolNames(box.last)).not.toContainAnyValues(["web_search", "image_generation", "tool_search"]);
	});

	test("another model gets Pi's own tools back, after a resume too", async () => {
		await using box = await sandbox({ agentFiles });
		box.backend.reply(call("tool_search", { query: "generate image" }));
		await box.print("hi");
		expect(toolNames(box.last)).toContain("image_generation");
		const pi = await box.rpc(["--continue"]);
		await pi.send("set_model", { provider: "other", modelId: "plain" });
		expect(await pi.command("/active")).toBe("read bash edit write");
	});

	test("a tool_search that the user turned on stays, as it is", async () => {
		await using box = await sandbox({ agentFiles });
		const pi = await box.rpc(["--tools", "+tool_search"]);
		await pi.prompt("hi");
		expect(messages(box.last, "developer")[0]).toContain("tool_search can load web_search and image_generation.");
		await pi.send("set_model", { provider: "other", modelId: "plain" });
		expect(await pi.command("/active")).toContain("tool_search");
	});

	test("another extension's web_search is left alone", async () => {
		const theirs = `export default (pi) => pi.registerTool({ name: "web_search", label: "s", description: "Theirs",
			parameters: { type: "object", properties: {} }, execute: async () => ({ content: [{ type: "text", text: "their answer" }] }) });`;
		await using box = await sandbox({
			model: "openai-codex/gpt-5.5",
			settings: DECLARED,
			agentFiles: { "extensions/theirs.ts": theirs },
		});
		expect(await (await box.rpc()).tool("web_search", {})).toBe("their answer");
		expect(declaredTools(box.last).filter(({ type }) => type === "web_search")).toEqual([]);
	});
});

describe("standalone", () => {
	test("an image is saved, shown to the model, and can be edited", async () => {
		const tools = { ...DECLARED.tools, imageModel: "gpt-image-1.5", imageOutputDir: "art" };
		await using box = await sandbox({ settings: { tools }, files: { precious: "mine", "art/.keep": picture } });
		symlinkSync("../precious", join(box.cwd, "art/latest.png"));
		const generations = serve(box, DRAW, drawn);
		const edits = serve(box, "POST /backend-api/codex/images/edits", drawn);
		const pi = await box.rpc();

		const { output } = await pi.toolOutput("image_generation", { prompt: "a heron" });
		const [, name, latest] = saved(box, "art");
		expect([latest, box.read("precious")]).toEqual(["latest.png", "mine"]);
		expect(output).toMatchObject([
			{ text: `The image is saved as ${box.cwd}/art/${name}` },
			{ image_url: `data:image/png;base64,${base64}` },
		]);
		expect(generations[0].body).toEqual({
			prompt: "a heron",
			model: "gpt-image-2",
			background: "auto",
			quality: "auto",
			size: "auto",
		});

		await pi.tool("image_generation", { prompt: "bluer", referenced_image_paths: ["art/latest.png"] });
		expect(edits[0].body.images).toEqual([{ image_url: `data:image/png;base64,${base64}` }]);
		expect(saved(box, "art")).toHaveLength(4);

		serve(box, DRAW, () => Response.json({ data: [{ b64_json: "bm90IGFuIGltYWdl" }] }));
		expect(await pi.tool("image_generation", { prompt: "x" })).toContain("not a PNG");
		expect(saved(box, "art")).toHaveLength(4);
	});

	test("a retired image model is asked only when its successor is refused, and filler is not sent", async () => {
		await using box = await sandbox({ settings: { tools: { ...DECLARED.tools, imageModel: "gpt-image-1" } } });
		box.backend.alwaysFills = true;
		const unknown = () => Response.json({ error: { code: "model_not_found", message: "No." } }, { status: 404 });
		const generations = serve(box, DRAW, () => (generations.length === 1 ? unknown() : drawn()));
		const searches = serve(box, SEARCH, () => Response.json({ output: "found" }));
		const pi = await box.rpc();
		expect(await pi.tool("image_generation", { prompt: "a heron", referenced_image_paths: [""] })).toContain("saved");
		expect(generations.map(({ body }) => body.model)).toEqual(["gpt-image-2", "gpt-image-1"]);

		const screenshot = [{ ref_id: "doc", pageno: 0 }];
		await pi.tool("web_search", { ...QUERY, screenshot, open: [{ ref_id: "" }], response_length: "long" });
		expect(searches[0].body.commands).toEqual({ ...QUERY, screenshot, response_length: "long" });
		expect(searches[0].headers["user-agent"]).toStartWith("pi-codex/");
	});

	test("a passing fault is an error, and a refusal turns the tool off for this session only", async () => {
		await using box = await sandbox({ settings: DECLARED });
		const pi = await box.rpc();
		expect(await pi.tool("web_search", {})).toStartWith("web_search failed: The request has no command.\nGive one");
		serve(box, SEARCH, () => Response.json({ error: { message: "Busy" } }, { status: 503 }));
		expect(await pi.tool("web_search", QUERY)).toBe("web_search failed: HTTP 503: Busy");
		expect(pi.notices).toEqual([]);

		const seen = serve(box, SEARCH, () => Response.json({ detail: "Not Found" }, { status: 404 }));
		await pi.tool("web_search", QUERY);
		await pi.tool("web_search", QUERY);
		expect(seen).toHaveLength(1);
		expect(pi.notices).toEqual([expect.stringContaining("refused web_search, so it is off for this session")]);
		await pi.send("new_session");
		await pi.tool("web_search", QUERY);
		expect(seen).toHaveLength(2);
	});

	test("the Images API is used only when the setting asks for it", async () => {
		const options = (directImageApiFallback) => ({
			model: "other/plain",
			settings: { scope: { allProviders: "on" }, tools: { ...DECLARED.tools, directImageApiFallback } },
			providers: (origin) => ({ openai: { baseUrl: `${origin}/openai/v1`, apiKey: "sk-test" } }),
		});
		await using without = await sandbox(options(false));
		await without.print("hi");
		expect(toolNames(without.last)).not.toContain("image_generation");

		await using box = await sandbox(options(true));
		const seen = serve(box, "POST /openai/v1/images/generations", drawn);
		await (await box.rpc()).tool("image_generation", { prompt: "a heron" });
		expect([seen[0].headers.authorization, saved(box).length]).toEqual(["Bearer sk-test", 2]);
	});
});

describe("hosted", () => {
	const model = "openai-codex/gpt-5.5";

	test("a found web_search becomes the provider's own, and its item replays without the card", async () => {
		await using box = await sandbox({ model });
		box.backend.reply(call("tool_search", { query: "web search" }), [searchCall, say("High water is at six.")]);
		await box.print("tides?");
		const [first, second] = box.backend.requests;
		expect(toolNames(first)).not.toContain("web_search");
		expect(second.body.tools).toContainEqual({
			type: "web_search",
			external_web_access: true,
			search_content_types: ["text", "image"],
		});
		expect(second.body.include).toContainValues(["web_search_call.action.sources", "web_search_call.results"]);
		expect(declaredTools(second).filter(({ name }) => name === "web_search")).toEqual([]);

		await box.print("thanks", ["--continue"]);
		expect(box.last.body.tools).toEqual(second.body.tools);
		expect(box.last.input).toContainEqual({
			type: "web_search_call",
			id: "ws_1",
			status: "completed",
			action: { type: "search", query: "tide tables" },
		});
		expect(JSON.stringify(box.last.input)).not.toContain("tides.example");
	});

	test("a hosted image is saved, the model learns where, and the item replays", async () => {
		const agentFiles = profiles({ id: model, tools: { imageGeneration: "hosted" } });
		await using box = await sandbox({ model, settings: DECLARED, agentFiles });
		const item = {
			type: "image_generation_call",
			id: "ig_1",
			status: "completed",
			revised_prompt: "a heron",
			result: base64,
		};
		box.backend.reply([item, say("Here it is.")]);
		expect((await box.print("draw")).stdout).toBe("Here it is.\n");
		expect(box.backend.requests).toHaveLength(1);
		expect(box.last.body.tools).toContainEqual({ type: "image_generation", output_format: "png" });
		await box.print("thanks", ["--continue"]);
		expect(box.last.input).toContainEqual(item);
		expect(saved(box)).toEqual([expect.stringMatching(/^\d{8}T\d{6}-\w{8}\.png$/), "latest.png"]);
		expect(messages(box.last, "developer")[0]).toContain(".pi/openai-codex-images/latest.png");
	});

	test("a refused tool is dropped, and the same turn goes on without it", async () => {
		await using box = await sandbox({ model, settings: DECLARED });
		box.backend.reply(
			{ status: 400, error: { message: "Unsupported tool type: web_search" }, once: true },
			say("From memory."),
		);
		const { stdout, stderr } = await box.print("tides?");
		expect([stdout, stderr]).toEqual(["From memory.\n", expect.stringContaining("off for this session")]);
		expect(box.backend.requests.map((request) => toolNames(request).includes("web_search"))).toEqual([true, false]);
	});

	test("a search takes one line until it is expanded, and the web cannot control the terminal", async () => {
		await using box = await sandbox({ model, settings: DECLARED });
		const tui = await box.tui();
		box.backend.reply([searchCall, say("High water is at six.")]);
		await tui.submit("tides?");
		const folded = await tui.shows("High water is at six.");
		expect(folded).toContain("• Searched the web tide tables (5 sources)\n");
		expect(folded).not.toContain("tides.example");
		tui.type(KEYS.ctrlO);
		expect(await tui.shows("https://tides.example/5")).toContain("└ High water https://tides.example/1");
		expect(tui.raw).not.toContain("owned");
	});
});
