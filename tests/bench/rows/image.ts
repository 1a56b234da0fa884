/** A direct `view_image`, and the standalone web search and image generation through a cell. */
import { expect } from "bun:test";
import { call, toolOutputs } from "../../support/index.ts";
import { measure, screenshot, screenshots } from "../../view-image/images.ts";
import { race, startAgents } from "../agents.ts";

const SIZES = { "small screenshot": [640, 400], "1 megapixel": [1250, 800], "12 megapixels": [4000, 3000] };
/** Every image stays in history, so more rounds would mostly measure its growth. */
const ROUNDS = { rounds: 7, warmups: 2 };

const lastImage = ({ request }) =>
	toolOutputs(request)
		.at(-1)
		.output.findLast((part) => part.image_url).image_url;

async function viewRow(label, [width, height], format) {
	const files = await screenshots(ROUNDS.rounds + ROUNDS.warmups, width, height, format);
	await using agents = await startAgents({ ours: { files }, codex: { files, model: "gpt-5.5" }, pi: { files } });
	const view = (tool) => (round) => call(tool, { path: `shot${round}.${format}` });
	const check = async (_output, agent) =>
		expect(await measure(lastImage(agent))).toMatch(width > 2000 ? / \d{4}x\d{4}$/ : ` ${width}x${height}`);
	const replies = { ours: view("view_image"), codex: view("view_image"), pi: view("read") };
	return {
		work: `view_image, ${label}, ${format.toUpperCase()}`,
		...(await race(agents, replies, { check, ...ROUNDS })),
	};
}

async function* standaloneRows() {
	await using agents = await startAgents({ ours: { settings: { executionMode: "code" } } });
	const { routes } = agents.ours.box.backend;
	const output = "Tides (https://tides.example/)\n".repeat(300);
	const b64_json = await screenshot(1024, 1024).png().toBase64();
	routes.set("POST /backend-api/codex/alpha/search", () => Response.json({ output }));
	routes.set("POST /backend-api/codex/images/generations", () => Response.json({ data: [{ b64_json }] }));
	const cell = (code, check) => race(agents, { ours: () => call("exec", code) }, { check, ...ROUNDS });
	yield {
		work: "Code Mode: web_search, 9 KB of results",
		...(await cell(`text(await tools.web_search({ search_query: [{ q: "tides" }] }))`, (printed) =>
			expect(printed).toContain(output.trim()),
		)),
	};
	yield {
		work: "Code Mode: image_generation, 1 megapixel",
		...(await cell(`generatedImage(await tools.image_generation({ prompt: "tides" }))`, (_output, agent) =>
			expect(lastImage(agent)).toEndWith(b64_json),
		)),
	};
}

export default async function* () {
	for (const [label, size] of Object.entries(SIZES))
		for (const format of ["png", "jpeg"]) yield viewRow(label, size, format);
	yield* standaloneRows();
}
