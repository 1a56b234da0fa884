import { describe, expect, test } from "bun:test";
import { call, messages, textOf, toolOutputs, until } from "../support/index.ts";
import { CODE, cellId, printed, sharedPi } from "./support.ts";

/** A cell that yields at once, and ends with `last` when the test makes the file. */
const blockedOn = (file, last = "text('over')") =>
	`yield_control(); let r = await tools.exec_command({ cmd: "until [ -e ${file} ]; do sleep 0.02; done", yield_time_ms: 30000 });
	while (r.session_id) r = await tools.write_stdin({ session_id: r.session_id, yield_time_ms: 30000 }); ${last}`;

describe("waiting for a cell", () => {
	const s = sharedPi({ settings: CODE });
	const lastOutput = () => textOf(toolOutputs(s.box.last).at(-1));
	const notices = () => messages(s.box.last, "developer").filter((text) => /^(exec )?cell \d/i.test(text));
	const waitUpdate = (matches, from) =>
		s.pi.event((event) => event.type === "tool_execution_update" && matches(event.partialResult.details ?? {}), from);

	test("takes longer with each poll, and ends at once with the cell or a message from the user", async () => {
		const id = cellId(await s.exec(blockedOn("first")));
		const poll = () => call("wait", { cell_id: id, yield_time_ms: 1 });
		const from = s.pi.events.length;
		s.box.backend.reply(poll(), poll(), poll(), poll());
		const run = s.pi.prompt("wait for it");
		const second = await waitUpdate((details) => details.longestWaitSeconds >= 20, from);

		await s.pi.send("prompt", { message: "how is it going?", streamingBehavior: "steer" });
		await until(() => messages(s.box.last, "user").includes("how is it going?"));
		const cutShort = s.pi.events.find((at) => at.type === "tool_execution_end" && at.toolCallId === second.toolCallId);
		expect(cutShort.result.details.status).toBe("running");
		expect(cutShort.result.details.seconds).toBeLessThan(20);

		// The message also reset the growth: the third poll is as short as asked, and the fourth long again.
		await waitUpdate((details) => details.longestWaitSeconds === 20, s.pi.events.indexOf(cutShort));
		s.box.write({ first: "" });
		await run;
		expect(printed(lastOutput())).toBe("over");
		await s.pi.prompt("anything new?");
		expect(notices()).toEqual([]);
	});

	test("is needless: the model is told when a yielded cell ends, and can still read all of it", async () => {
		const id = cellId(
			await s.exec("yield_control(); await new Promise((r) => setTimeout(r, 200)); text('late'); throw 'broke'"),
		);
		await until(async () => (await s.pi.prompt("anything new?")) && notices().length > 0);
		expect(notices()).toEqual([expect.stringMatching(new RegExp(`${id}.*failed[\\s\\S]*late.*broke`))]);
		expect(await s.pi.tool("wait", { cell_id: id })).toMatch(/late\nScript error:\nbroke$/);
	});

	test("takes filler values as not given", async () => {
		expect(await s.cell('// @exec: {"max_output_tokens": 0}\ntext("shown")')).toBe("shown");
		const id = cellId(await s.exec("yield_control(); text('shown')"));
		const filled = { cell_id: id, yield_time_ms: 30_000, max_tokens: 0, terminate: false };
		expect(printed(await s.pi.tool("wait", filled))).toBe("shown");
	});
});
