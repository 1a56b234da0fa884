/** Chooses a microphone while showing its level, then a speaker with a test tone. */
import { setTimeout as sleep } from "node:timers/promises";
import { Box, Text, useInput } from "ink";
import { type ReactNode, useEffect, useState } from "react";
import { errorMessage } from "../../src/common/errors.ts";
import { inert } from "../../src/common/text.ts";
import { openMicrophone, openSpeaker } from "../../src/voice/audio.ts";
import { type AudioSetup, type Device, type Devices, findDevice, type Pinned } from "../../src/voice/devices.ts";
import { meterLevel, RATE } from "../../src/voice/pcm.ts";
import { KeyHints, Rows, useListCursor } from "../ui/parts.tsx";
import { runScreen } from "../ui/screen.tsx";
import { Cancelled } from "../ui/terminal.ts";

const METER_CELLS = 30;
/** How long the cursor must rest on a device before it is opened, so that scrolling past does not open it. */
const SETTLE_MS = 120;

/** 440 Hz for 0.8 s, faded in and out. */
const TONE = Int16Array.from({ length: RATE * 0.8 }, (_, at) => {
	const fade = Math.min(1, 8 * Math.sin((Math.PI * at) / (RATE * 0.8)));
	return 8000 * fade * Math.sin((2 * Math.PI * 440 * at) / RATE);
});

/** Opens a device when the component appears, and closes it when it goes. */
function useDevice<Open>(opener: (signal: AbortSignal) => Promise<Open>) {
	const [open] = useState(() => opener);
	const [state, setState] = useState<{ device?: Open; problem?: string }>({});
	useEffect(() => {
		const hidden = new AbortController();
		sleep(SETTLE_MS, undefined, { signal: hidden.signal })
			.then(() => open(hidden.signal))
			.then(
				(device) => setState({ device }),
				(error) => setState({ problem: inert(errorMessage(error)) }),
			);
		return () => hidden.abort();
	}, [open]);
	return state;
}

function Meter({ setup }: { setup: AudioSetup }) {
	const [cells, setCells] = useState(0);
	const { device, problem } = useDevice((signal) => {
		let peak = 0;
		return openMicrophone(setup, signal, (frame) => {
			peak = Math.max(meterLevel(frame), peak - 0.03);
			setCells(Math.round(peak * METER_CELLS));
		});
	});
	if (!device) return <Waiting problem={problem} />;
	return (
		<Text>
			Say something <Text color={cells < METER_CELLS ? "green" : "red"}>{"█".repeat(cells)}</Text>
			<Text dimColor>{"░".repeat(METER_CELLS - cells)}</Text>
		</Text>
	);
}

function Tone({ setup }: { setup: AudioSetup }) {
	const { device, problem } = useDevice((signal) => openSpeaker(setup, signal));
	useInput((input) => {
		if (input !== "t" && input !== " ") return;
		device?.flush();
		device?.play(TONE);
	});
	return device ? <Text>Press t to hear a test tone.</Text> : <Waiting problem={problem} />;
}

function Waiting({ problem }: { problem?: string }) {
	return problem ? <Text color="red">{problem}</Text> : <Text dimColor>Opening…</Text>;
}

interface StepProps {
	title: string;
	devices: Device[];
	pinned: string;
	/** What Enter does. */
	action: string;
	test(id: string): ReactNode;
	onChoose(id: string): void;
	onCancel(): void;
}

function Step({ title, devices, pinned, action, test, onChoose, onCancel }: StepProps) {
	const current = pinned && findDevice(devices, pinned)?.id;
	const choices = [{ id: "", name: "System default" }, ...devices];
	const [at] = useListCursor(
		choices.length,
		choices.findIndex(({ id }) => id === current),
	);
	const id = choices[at]?.id ?? "";
	useInput((input, key) => {
		if (key.return) onChoose(id);
		else if (key.escape || input === "q") onCancel();
	});
	const rows = choices.map((choice) => ({ label: inert(choice.name), hint: choice.id === current ? "in use" : "" }));
	return (
		<Box flexDirection="column" gap={1}>
			<Text bold>{title}</Text>
			<Rows rows={rows} at={at} />
			{test(id)}
			<KeyHints
				keys={[
					["↑↓", "move"],
					["enter", action],
					["esc", "cancel"],
				]}
			/>
		</Box>
	);
}

export async function pickDevices({ inputs, outputs }: Devices, setup: AudioSetup): Promise<Pinned> {
	const ask = (props: Omit<StepProps, "onChoose" | "onCancel">) =>
		runScreen<string>(({ done, fail }) => <Step {...props} onChoose={done} onCancel={() => fail(new Cancelled())} />, {
			erase: true,
		});
	const inputDevice = await ask({
		title: "Microphone (1 of 2)",
		devices: inputs,
		pinned: setup.inputDevice,
		action: "next",
		test: (id) => <Meter key={id} setup={{ ...setup, inputDevice: id }} />,
	});
	const outputDevice = await ask({
		title: "Speaker (2 of 2)",
		devices: outputs,
		pinned: setup.outputDevice,
		action: "save",
		test: (id) => <Tone key={id} setup={{ ...setup, outputDevice: id }} />,
	});
	return { inputDevice, outputDevice };
}
