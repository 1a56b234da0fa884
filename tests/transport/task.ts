/** A whole task as a model would do it: read a file, patch it, run its test, compact, and go on. */
import { expect } from "bun:test";
import { call, say, textOf, think, toolOutputs } from "../support/index.ts";
import { cut, play } from "./support.ts";

export const PATCH =
	"*** Begin Patch\n*** Update File: sum.sh\n@@\n-echo $(($1 - $2))\n+echo $(($1 + $2))\n*** End Patch";
export const TASK_FILES = {
	"sum.sh": "echo $(($1 - $2))\n",
	"check.sh": '[ "$(sh sum.sh 2 3)" = 5 ] && echo "all passed"\n',
};

/** Has a Pi in RPC mode, whose working directory holds `TASK_FILES`, do the task in its execution mode. */
export async function expectTaskFinishes(box, pi, executionMode = "normal") {
	const { backend } = box;
	const { alwaysFills, fallback } = backend;
	const use = (name, input) =>
		executionMode === "normal"
			? call(name, input)
			: call("exec", `text(await tools.${name}(${JSON.stringify(input)}))`);
	const run = (cmd) => use("exec_command", { cmd });
	const expectOutputs = (...texts) =>
		expect(toolOutputs(box.last).map(textOf)).toEqual(texts.map((text) => expect.stringContaining(text)));
	backend.alwaysFills = true;
	backend.fallback = ({ input }) =>
		input.at(-1).type === "compaction_trigger"
			? { type: "compaction", id: "cmp_1", encrypted_content: "sealed" }
			: say("The sum is fixed.");

	// The cut socket makes the whole history go out again.
	await play(box, pi, [think("Look first."), run("cat sum.sh")], use("apply_patch", PATCH), run("sh check.sh"), cut());
	expectOutputs("$1 - $2", "sum.sh", "all passed");
	await pi.send("compact");
	expect((await play(box, pi, run("sh sum.sh 20 22"))).reply.stopReason).toBe("stop");
	expectOutputs("42");
	expect(pi.notices.filter((text) => /refused|fail/i.test(text))).toEqual([]);
	Object.assign(backend, { alwaysFills, fallback });
}
