/** A checklist that the model keeps: an ordinary Pi tool, which with pi-codex also works inside cells. */
import { defineTool, type ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import { Type } from "typebox";

export default async function checklistExtension(pi: ExtensionAPI): Promise<void> {
	const open = new Set<string>();
	let enabled = true;
	let cellCalls = 0;

	const checklist = defineTool({
		name: "checklist",
		label: "Checklist",
		description: "Add an item to the checklist, or tick one off.",
		promptGuidelines: ["Tick off every checklist item before you push."],
		parameters: Type.Object({ add: Type.Optional(Type.String()), done: Type.Optional(Type.String()) }),
		async execute(_id, { add, done }) {
			if (done !== undefined && !open.delete(done)) throw new Error(`${done} is not on the checklist.`);
			if (add !== undefined) open.add(add);
			return { content: [{ type: "text", text: [...open].join("\n") || "All done." }], details: { open: [...open] } };
		},
		renderCall: (_args, theme) => new Text(theme.fg("toolTitle", theme.bold("Checklist")), 0, 0),
		renderResult: ({ details }, _options, theme) => new Text(theme.fg("dim", `${details.open.length} open`), 0, 0),
	});
	pi.registerTool(checklist);

	// Imported lazily, so that the extension also works without pi-codex.
	const apis = await Promise.all([import("pi-codex/code-mode"), import("pi-codex/code-mode-hooks")]).catch(
		() => undefined,
	);
	if (!apis) return;
	const [{ adaptToolForCodeMode, registerCodeModeExtensionTools }, hooks] = apis;

	const adapted = adaptToolForCodeMode(checklist, {
		usage: "await tools.checklist({add?, done?}) // resolves to the open items",
		resultValue: ({ details }) => details.open,
	});
	const registration = registerCodeModeExtensionTools(pi, () => [adapted], { isActive: () => enabled });
	pi.on("session_shutdown", () => registration.unregister());

	hooks.registerCodeModeToolPreflight(pi, ({ toolName, input }) => {
		const pushes = toolName === "exec_command" && /\bgit push\b/.test(JSON.stringify(input));
		return pushes && open.size > 0 ? { block: true, reason: `Still open: ${[...open].join(", ")}` } : undefined;
	});
	hooks.registerCodeModeToolCompletion(pi, () => {
		cellCalls++;
	});

	pi.registerCommand("checklist", {
		description: "Switch the checklist on or off in cells",
		async handler(_args, ctx) {
			enabled = !enabled;
			registration.refresh();
			ctx.ui.notify(`The checklist is ${enabled ? "on" : "off"}. Cells have made ${cellCalls} tool calls.`);
		},
	});
}
