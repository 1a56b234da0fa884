/** Questions and progress as plain async calls. Each erases itself when it ends. */
import { Box, Text, useInput } from "ink";
import { useEffect, useState } from "react";
import { ACCENT, type Choice, KeyHints, Select, Spinner } from "./parts.tsx";
import { runScreen, type ScreenControl } from "./screen.tsx";
import { Cancelled } from "./terminal.ts";

function Question({ text }: { text: string }) {
	return (
		<Text bold>
			<Text color={ACCENT}>?</Text> {text}
		</Text>
	);
}

/** Has the person pick one of `choices`. Escape throws `Cancelled`. */
export function choose<T>(question: string, choices: readonly Choice<T>[], initial = 0): Promise<T> {
	return runScreen<T>(
		({ done, fail }) => (
			<Box flexDirection="column">
				<Question text={question} />
				<Select choices={choices} initial={initial} onSelect={done} onCancel={() => fail(new Cancelled())} />
				<KeyHints
					keys={[
						["↑↓", "move"],
						["enter", "choose"],
						["esc", "cancel"],
					]}
				/>
			</Box>
		),
		{ erase: true },
	);
}

function YesNo({ question, preferYes, done, fail }: { question: string; preferYes: boolean } & ScreenControl<boolean>) {
	useInput((input, key) => {
		if (key.escape) fail(new Cancelled());
		else if (key.return) done(preferYes);
		else if (/^[yn]/i.test(input)) done(/^y/i.test(input));
	});
	return (
		<Text>
			<Question text={question} /> <Text dimColor>{preferYes ? "[Y/n]" : "[y/N]"}</Text>
		</Text>
	);
}

export function askYesNo(question: string, preferYes: boolean): Promise<boolean> {
	return runScreen<boolean>((control) => <YesNo question={question} preferYes={preferYes} {...control} />, {
		erase: true,
	});
}

type Work<T> = (update: (label: string) => void) => Promise<T>;

function Working<T>({ label, work, done, fail }: { label: string; work: Work<T> } & ScreenControl<T>) {
	const [text, setText] = useState(label);
	useEffect(() => void work(setText).then(done, fail), [work, done, fail]);
	return (
		<Text wrap="truncate-end">
			<Spinner /> {text}
		</Text>
	);
}

export function spin<T>(label: string, work: Work<T>): Promise<T> {
	return runScreen<T>((control) => <Working label={label} work={work} {...control} />, {
		erase: true,
		stdout: process.stderr,
	});
}
