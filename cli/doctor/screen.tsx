import { Box, Static, Text, useWindowSize } from "ink";
import { useEffect, useState } from "react";
import { inert } from "../../src/common/text.ts";
import { type Check, type CheckRequest, runChecks } from "../../src/install/doctor.ts";
import { ACCENT, Spinner } from "../ui/parts.tsx";
import { runScreen, type ScreenControl } from "../ui/screen.tsx";
import { LABEL_WIDTH, labelOf, MARKS } from "./text.ts";

export function CheckRow({ check: { id, status, detail, fix } }: { check: Check }) {
	return (
		<Box>
			<Box width={LABEL_WIDTH + 2} flexShrink={0}>
				<Text>
					<Text color={MARKS[status].color}>{MARKS[status].sign}</Text> {labelOf(id)}
				</Text>
			</Box>
			<Box flexDirection="column">
				<Text dimColor={status === "ok"}>{inert(detail)}</Text>
				{fix && (
					<Text>
						<Text color={ACCENT}>→</Text> {inert(fix)}
					</Text>
				)}
			</Box>
		</Box>
	);
}

function LiveChecks({ request, done, fail }: { request: CheckRequest } & ScreenControl<Check[]>) {
	const { columns } = useWindowSize();
	const [checks, setChecks] = useState<Check[]>([]);
	const [running, setRunning] = useState<string>();
	const [result, setResult] = useState<Check[]>();
	useEffect(() => {
		const onCheck = (check: Check) => setChecks((earlier) => [...earlier, check]);
		runChecks({ ...request, onStart: setRunning, onCheck }).then(setResult, fail);
	}, [request, fail]);
	// Ending from an effect lets the last rows be drawn first.
	useEffect(() => result && done(result), [result, done]);
	return (
		<>
			<Static items={checks} style={{ width: columns }}>
				{(check) => <CheckRow key={check.id} check={check} />}
			</Static>
			{running && !result && (
				<Text>
					<Spinner /> {labelOf(running)}
					<Text dimColor>{running === "self-test" ? "Running your Pi against a backend on this machine" : ""}</Text>
				</Text>
			)}
		</>
	);
}

export function showLive(request: CheckRequest): Promise<Check[]> {
	return runScreen<Check[]>((control) => <LiveChecks request={request} {...control} />, { erase: true });
}
