import { expect, test } from "bun:test";
import { findBreaches } from "../../scripts/lint/boundaries.ts";

const breaches = (files) => findBreaches(Object.entries(files).map(([path, text]) => ({ path, text })));

test.each([
	[{ "src/patch/a.ts": 'import { x } from "../shell/b.ts";' }, "only the layers before its own"],
	[{ "src/patch/a.ts": 'const x = () => import("../image/b.ts");' }, "only the layers before its own"],
	[{ "src/novel/a.ts": 'import "../common/b.ts";' }, "give each folder of src a layer"],
	[{ "cli/a.ts": 'export { x } from "../extension/host/b.ts";' }, "only extension/ may import"],
	[{ "extension/shell/a.ts": 'import {\n\tx,\n} from "../patch/index.ts";' }, "only the types in another's index.ts"],
	[{ "extension/shell/a.ts": 'import type { X } from "../patch/render.ts";' }, "only the types in another's index.ts"],
	[
		{
			"extension/shell/a.ts": 'import type { X } from "../patch/index.ts";',
			"extension/patch/a.ts": 'import type { Y } from "../shell/index.ts";',
		},
		"patch -> shell -> patch",
	],
	[{ "extension/context/a.ts": "(ctx.sessionManager as SessionManager).branch(id);" }, "read-only session manager"],
])("the lint refuses %j", (files, cause) => {
	expect(breaches(files)).toEqual([expect.stringContaining(cause)]);
});

test("the lint allows lower layers, the host, service types, and tricks inside the fence", () => {
	expect(
		breaches({
			"src/shell/a.ts": 'import { x } from "../patch/b.ts";',
			"extension/shell/a.ts":
				'// AgentSession\nimport { x } from "../host/b.ts";\nimport type { Y } from "../patch/index.ts";',
			"extension/pi-compat/a.ts": "AgentSession.prototype.x = y;",
		}),
	).toEqual([]);
});
