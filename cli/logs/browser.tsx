/** The sessions, and for each its causes and its records. */
import { Box, Text, useInput, useWindowSize } from "ink";
import { useEffect, useState } from "react";
import { clamp } from "../../src/common/values.ts";
import { causeOf, type LogRecord, type SessionLog } from "../../src/transport/log-report.ts";
import { KeyHints, Rows, useListCursor } from "../ui/parts.tsx";
import { runScreen, type ScreenControl } from "../ui/screen.tsx";
import { HOW_TO_LOG, isMiss, isShown, NO_LOGS, recordLine, sessionTable, summaryLines } from "./format.ts";

const MAX_CAUSES = 5;

interface BrowserProps extends ScreenControl<void> {
	read(): SessionLog[];
	initialFile?: string;
	pollMs?: number;
}

export function browse(read: () => SessionLog[], initialFile?: string, pollMs?: number): Promise<void> {
	return runScreen((control) => <Browser {...{ ...control, read, initialFile, pollMs }} />, { alternateScreen: true });
}

function Browser({ read, initialFile, pollMs, done, fail }: BrowserProps) {
	const { rows } = useWindowSize();
	const [logs, setLogs] = useState(read);
	const [file, setFile] = useState(initialFile);
	const open = logs.find(({ summary }) => summary.file === file);
	const [at] = useListCursor(logs.length, 0, !open);

	useEffect(() => {
		if (!pollMs) return;
		const timer = setInterval(() => Promise.try(read).then(setLogs, fail), pollMs);
		return () => clearInterval(timer);
	}, [read, pollMs, fail]);
	useInput((input, key) => {
		if (input === "q" || (key.escape && !open)) done();
		else if (key.escape || key.leftArrow) setFile(undefined);
		else if (!open && (key.return || key.rightArrow)) setFile(logs[at]?.summary.file);
	});

	if (open) return <Session log={open} height={rows} />;
	const [heading, ...lines] = sessionTable(logs.map(({ summary }) => summary));
	return (
		<Box flexDirection="column" gap={1}>
			<Text bold>Cache logs{pollMs ? " (following)" : ""}</Text>
			{logs.length === 0 ? (
				<Text>{`${NO_LOGS}\n${HOW_TO_LOG}`}</Text>
			) : (
				<Box flexDirection="column">
					<Text dimColor wrap="truncate-end">{`  ${heading}`}</Text>
					<Rows rows={lines.map((label) => ({ label }))} at={at} height={Math.max(3, rows - 7)} />
				</Box>
			)}
			<KeyHints
				keys={[
					["↑↓", "move"],
					["enter", "open"],
					["q", "quit"],
				]}
			/>
		</Box>
	);
}

function colourOf(record: LogRecord): string | undefined {
	if (record.event === "failure") return "red";
	return isMiss(record) || record.event === "retry" || record.event === "fallback" ? "yellow" : undefined;
}

function Session({ log, height }: { log: SessionLog; height: number }) {
	const [onlyProblems, setOnlyProblems] = useState(false);
	/** The first record in view. Until the user scrolls, the view stays at the end. */
	const [scrolled, setScrolled] = useState(Infinity);
	const [title, ...summary] = summaryLines(log.summary, MAX_CAUSES);
	const records = log.records.filter(
		(record) => isShown(record) && (!onlyProblems || colourOf(record) || causeOf(record)),
	);
	const room = Math.max(3, height - summary.length - 6);
	const end = Math.max(0, records.length - room);
	const first = Math.min(scrolled, end);

	useInput((input, key) => {
		const steps = { upArrow: -1, downArrow: 1, pageUp: -room, pageDown: room, home: -Infinity, end: Infinity };
		const [, step] = Object.entries(steps).find(([name]) => key[name as keyof typeof steps]) ?? [];
		if (input === "p") setOnlyProblems(!onlyProblems);
		if (step)
			setScrolled((from) => (Math.min(from, end) + step >= end ? Infinity : clamp(Math.min(from, end) + step, 0, end)));
	});

	const lines = records.map((record, index) => ({ record, index })).slice(first, first + room);
	return (
		<Box flexDirection="column" gap={1}>
			<Box flexDirection="column">
				<Text bold wrap="truncate-end">
					{title}
				</Text>
				<Text wrap="truncate-end">{summary.join("\n")}</Text>
			</Box>
			<Box flexDirection="column">
				<Text dimColor>{`${"Time".padEnd(10)}${"Result".padEnd(14)}${"Cached/input".padStart(15)}  Cause`}</Text>
				{lines.map(({ record, index }) => (
					<Text key={index} color={colourOf(record)} wrap="truncate-end">
						{recordLine(record)}
					</Text>
				))}
			</Box>
			<KeyHints
				keys={[
					["↑↓", "scroll"],
					["p", onlyProblems ? "show all" : "problems only"],
					["esc", "back"],
					["q", "quit"],
				]}
			/>
		</Box>
	);
}
