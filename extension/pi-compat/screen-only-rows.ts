/**
 * Shows the removed lines of a deleted or replaced file on screen, but not in Pi's HTML export, which calls the same
 * renderers and does not tell them so. The lines are drawn only into a component that is found in the running TUI.
 *
 * Assumes: each component of the TUI keeps the components that it draws in ordinary properties, alone or in an array.
 *
 * If that fails: the row is not found. It says how many lines it does not show, and the user is told once why.
 */
import type { Component, TUI } from "@earendil-works/pi-tui";
import type { FileDiff } from "../../src/patch/diff.ts";
import type { Host } from "../host/host.ts";
import type { RenderContext } from "../host/rows.ts";

const PROBE_WIDGET = "pi-codex-find-tui";
const NOT_FOUND_WARNING =
	"On this Pi, a patch's row leaves out the lines of deleted and replaced files. /codex diff shows them.";

const keyOf = ({ privateRows }: FileDiff) => privateRows && `${privateRows.id} ${privateRows.index}`;

/** Returns a function that fills in the lines which a row's diffs keep out of the session, once they are loaded. */
export function createPrivateRowLoader(host: Host, load: (files: FileDiff[]) => Promise<FileDiff[]>) {
	/** Under the state object that Pi keeps for each row: the diffs that it has asked for, undefined until loaded. */
	const byRow = new WeakMap<object, Map<string | undefined, FileDiff | undefined>>();
	const isOnScreen = createScreenCheck(host);

	return (files: FileDiff[], context: RenderContext | undefined): FileDiff[] => {
		if (!context || !files.some(keyOf)) return files;
		const known = byRow.get(context.state) ?? new Map<string | undefined, FileDiff | undefined>();
		byRow.set(context.state, known);

		const missing = files.filter((file) => keyOf(file) && !known.has(keyOf(file)));
		for (const file of missing) known.set(keyOf(file), undefined);
		const showLoaded = (loaded: FileDiff[]) => {
			for (const file of loaded) known.set(keyOf(file), file);
			context.invalidate();
		};
		// If the copy cannot be read, the row goes on saying how many lines it does not show.
		if (missing.length > 0) load(missing).then(showLoaded, () => {});

		if (!files.some((file) => known.get(keyOf(file)))) return files;
		if (isOnScreen(context.component)) return files.map((file) => known.get(keyOf(file)) ?? file);
		// A notice adds to the transcript, which may be in the middle of being drawn.
		queueMicrotask(() => host.warnOnce(NOT_FOUND_WARNING));
		return files;
	};
}

/** One search of the TUI serves all the rows of a frame. */
function createScreenCheck(host: Host): (component: Component) => boolean {
	let tui: TUI | undefined;
	let onScreen: Set<Component> | undefined;

	// Pi hands the TUI only to a function that makes a component.
	host.pi.on("session_start", (_event, { ui, mode }) => {
		if (mode !== "tui") return;
		ui.setWidget(PROBE_WIDGET, (given) => {
			tui = given;
			return { render: () => [], invalidate() {} };
		});
		ui.setWidget(PROBE_WIDGET, undefined);
	});

	return (component) => {
		if (!onScreen) {
			onScreen = componentsUnder(tui?.children ?? []);
			queueMicrotask(() => {
				onScreen = undefined;
			});
		}
		return onScreen.has(component);
	};
}

function componentsUnder(roots: Component[]): Set<Component> {
	const found = new Set(roots);
	// A loop over a set also visits what is added meanwhile.
	for (const component of found) {
		for (const value of Object.values(component).flat()) if (isComponent(value)) found.add(value);
	}
	return found;
}

function isComponent(value: unknown): value is Component {
	return typeof (value as Partial<Component> | undefined)?.render === "function";
}
