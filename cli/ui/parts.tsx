/** Pieces that screens share. They use the terminal's own colours, and all of them read without colour. */
import { Box, Text, useAnimation, useInput } from "ink";
import { useState } from "react";
import { clamp } from "../../src/common/values.ts";

export const ACCENT = "cyan";

const FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";

export function Spinner() {
	const { frame } = useAnimation({ interval: 100 });
	return <Text color={ACCENT}>{FRAMES[frame % FRAMES.length]}</Text>;
}

/** The keys that a screen takes, such as `[["enter", "choose"], ["esc", "back"]]`. */
export function KeyHints({ keys }: { keys: readonly (readonly [key: string, action: string])[] }) {
	return <Text dimColor>{keys.map((pair) => pair.join(" ")).join(" · ")}</Text>;
}

/** A place in a list of `count` rows, moved by the arrow, page, Home and End keys. */
export function useListCursor(count: number, initial = 0, isActive = true): [number, (at: number) => void] {
	const [stored, setAt] = useState(initial);
	const inside = (at: number) => clamp(at, 0, Math.max(0, count - 1));
	useInput(
		(_input, key) => {
			if (key.upArrow || key.downArrow)
				setAt((at) => inside((inside(at) + count + (key.upArrow ? -1 : 1)) % (count || 1)));
			else if (key.pageUp || key.pageDown) setAt((at) => inside(at + (key.pageUp ? -10 : 10)));
			else if (key.home || key.end) setAt(key.home ? 0 : inside(count));
		},
		{ isActive },
	);
	return [inside(stored), setAt];
}

export interface Row {
	label: string;
	/** Shown in a second column. */
	hint?: string;
	/** Keeps the hint at full brightness away from the pointer too. */
	notable?: boolean;
}

/** Rows with a pointer at `at`. At most `height` show, and they scroll to keep it in view. */
export function Rows({ rows, at, height = 12 }: { rows: readonly Row[]; at: number; height?: number }) {
	const first = clamp(at - Math.floor(height / 2), 0, Math.max(0, rows.length - height));
	const width = Math.max(...rows.map((row) => row.label.length));
	const lines = rows.map((row, index) => ({ ...row, index })).slice(first, first + height);
	return (
		<Box flexDirection="column">
			{lines.map(({ label, hint, notable, index }) => (
				<Text key={index} wrap="truncate-end">
					<Text color={index === at ? ACCENT : undefined} bold={index === at}>
						{index === at ? "❯" : " "} {label.padEnd(width)}
					</Text>
					{"  "}
					<Text dimColor={index !== at && !notable}>{hint}</Text>
				</Text>
			))}
			{rows.length > height && <Text dimColor>{`  ${at + 1}/${rows.length}`}</Text>}
		</Box>
	);
}

export interface Choice<T> extends Row {
	value: T;
}

interface SelectProps<T> {
	choices: readonly Choice<T>[];
	initial?: number;
	height?: number;
	onSelect(value: T): void;
	/** Escape or q. */
	onCancel(): void;
}

export function Select<T>({ choices, initial, height, onSelect, onCancel }: SelectProps<T>) {
	const [at] = useListCursor(choices.length, initial);
	useInput((input, key) => {
		const choice = choices[at];
		if (key.return && choice) onSelect(choice.value);
		else if (key.escape || input === "q") onCancel();
	});
	return <Rows rows={choices} at={at} height={height} />;
}
