/** The settings editor. Each change is saved at once. */
import { Box, Text, useInput, usePaste, useWindowSize } from "ink";
import { useRef, useState } from "react";
import { explainError } from "../../src/common/errors.ts";
import { defaultAgentDir } from "../../src/common/paths.ts";
import { inert } from "../../src/common/text.ts";
import {
	displayValue,
	nextValue,
	parseValue,
	saveToScope,
	TAB_TITLES,
	typedValue,
	visibleKeys,
} from "../../src/config/edit.ts";
import type { Tab } from "../../src/config/fields.ts";
import { loadSettings, type Scope, settingValue } from "../../src/config/load.ts";
import { SCHEMA, type SettingKey } from "../../src/config/schema.ts";
import { isTrusted } from "../../src/config/trust.ts";
import { displayPath } from "../../src/install/system.ts";
import { ACCENT, KeyHints, Rows, useListCursor } from "../ui/parts.tsx";
import { runScreen } from "../ui/screen.tsx";
import { fileOf, UNTRUSTED } from "./target.ts";

const TABS = Object.keys(TAB_TITLES) as Tab[];
/** The rows above and below the list. */
const CHROME = 12;

/** What the files say up to `scope`, without the environment, which no edit here can change. */
function read(scope: Scope) {
	return loadSettings(
		{ agentDir: defaultAgentDir(), trustedProject: scope === "project" ? process.cwd() : undefined },
		{},
	);
}

function useSettings(initialScope: Scope) {
	const [view, setView] = useState(() => ({ scope: initialScope, loaded: read(initialScope) }));
	const [failure, setFailure] = useState<string>();
	// Keys come faster than saves, and each change builds on the one before.
	const queue = useRef(Promise.resolve());

	function change(key: SettingKey, next: (value: unknown) => unknown): void {
		const { scope } = view;
		queue.current = queue.current.then(async () => {
			try {
				await saveToScope(
					{ [key]: next(settingValue(read(scope).settings, key)) },
					scope,
					defaultAgentDir(),
					process.cwd(),
				);
				setFailure(undefined);
			} catch (error) {
				setFailure(explainError(error));
			}
			setView((now) => ({ ...now, loaded: read(now.scope) }));
		});
	}
	function switchScope(): void {
		const scope = view.scope === "global" ? "project" : "global";
		setView({ scope, loaded: read(scope) });
	}
	return { ...view, failure, change, switchScope, saved: () => queue.current };
}

function LineInput({ initial, onEnd }: { initial: string; onEnd(text: string | undefined): void }) {
	const [text, setText] = useState(initial);
	const append = (input: string) => setText((before) => before + inert(input).replace(/[\n\t]/g, ""));
	usePaste(append);
	useInput((input, key) => {
		if (key.escape) onEnd(undefined);
		// Typed quickly, the last letters and Enter arrive as one.
		else if (input.endsWith("\r")) onEnd(text + inert(input));
		else if (key.backspace || key.delete) setText((before) => [...before].slice(0, -1).join(""));
		else if (key.ctrl && input === "u") setText("");
		else if (!key.ctrl && !key.meta) append(input);
	});
	return (
		<Text wrap="truncate-start">
			<Text color={ACCENT}>New value:</Text> {text}█
		</Text>
	);
}

function Editor({ initialScope, initialTab, done }: { initialScope: Scope; initialTab: Tab; done(): void }) {
	const { scope, loaded, failure, change, switchScope, saved } = useSettings(initialScope);
	const [tab, setTab] = useState(initialTab);
	const [typing, setTyping] = useState(false);
	const keys = visibleKeys(tab, loaded.settings, scope);
	const [at, setAt] = useListCursor(keys.length, 0, !typing);
	const key = keys[at] as SettingKey;
	const value = settingValue(loaded.settings, key);

	function turn(by: number): void {
		setTab((now) => TABS.at((TABS.indexOf(now) + by) % TABS.length) as Tab);
		setAt(0);
	}
	function activate(): void {
		if (nextValue(key, value) === undefined) setTyping(true);
		else change(key, (current) => nextValue(key, current));
	}
	useInput(
		(input, pressed) => {
			if (pressed.leftArrow || (pressed.tab && pressed.shift)) turn(-1);
			else if (pressed.rightArrow || pressed.tab) turn(1);
			else if (pressed.return || input === " ") activate();
			else if (input === "r" && loaded.origins[key] === (SCHEMA[key].only ?? scope)) change(key, () => undefined);
			else if (input === "s") switchScope();
			else if (input === "q" || pressed.escape) void saved().then(done);
		},
		{ isActive: !typing },
	);
	function endTyping(text: string | undefined): void {
		setTyping(false);
		if (text !== undefined) change(key, () => parseValue(key, text));
	}

	const rows = keys.map((each) => ({
		label: SCHEMA[each].label,
		notable: loaded.origins[each] !== "default",
		hint:
			inert(displayValue(each, settingValue(loaded.settings, each))) +
			(loaded.origins[each] === "default" ? "" : ` (${loaded.origins[each]})`),
	}));
	const untrusted = scope === "project" && !isTrusted(defaultAgentDir(), process.cwd()) ? UNTRUSTED : undefined;
	const notice = failure ?? loaded.problems.find(({ level }) => level !== "note")?.message ?? untrusted;
	return (
		<Box flexDirection="column" gap={1}>
			<Box flexDirection="column">
				<Text wrap="truncate-middle">
					<Text bold>{scope === "global" ? "Global settings" : "This project's settings"}</Text>{" "}
					<Text dimColor>{inert(displayPath(fileOf(scope)))}</Text>
				</Text>
				<Box>
					{TABS.map((each) => (
						<Text key={each} bold={each === tab} color={each === tab ? ACCENT : undefined}>
							{each === tab ? `[${TAB_TITLES[each]}]` : ` ${TAB_TITLES[each]} `}
						</Text>
					))}
				</Box>
			</Box>
			<Rows rows={rows} at={at} height={Math.max(3, useWindowSize().rows - CHROME)} />
			<Box flexDirection="column">
				<Text>{SCHEMA[key].help}</Text>
				{typing ? <LineInput initial={inert(typedValue(key, value))} onEnd={endTyping} /> : <Text dimColor>{key}</Text>}
				{notice && <Text color="red">{inert(notice)}</Text>}
			</Box>
			<KeyHints
				keys={
					typing
						? [
								["enter", "save"],
								["ctrl+u", "clear"],
								["esc", "cancel"],
							]
						: [
								["↑↓", "move"],
								["←→", "tab"],
								["enter", "change"],
								["r", "reset"],
								["s", scope === "global" ? "project" : "global"],
								["q", "quit"],
							]
				}
			/>
		</Box>
	);
}

export function openEditor(scope: Scope, tab: Tab = "general"): Promise<void> {
	return runScreen(({ done }) => <Editor initialScope={scope} initialTab={tab} done={done} />, {
		alternateScreen: true,
	});
}
