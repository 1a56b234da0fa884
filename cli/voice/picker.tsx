/** Chooses a microphone while showing its level, then a speaker with a test tone. */
import { Box, Text, useInput } from "ink";
import { type ReactNode, useEffect, useState } from "react";
import { errorMessage } from "../../src/common/errors.ts";
import { inert } from "../../src/common/text.ts";
import {
	type AudioSetup,
	type AudioUse,
	type Device,
	type Devices,
	findDevice,
	type OpenAudio,
	openAudio,
	type Pinned,
} from "../../src/voice/devices.ts";
import { meterLevel, RATE } from "../../src/voice/pcm.ts";
import { KeyHints, Rows, useListCursor } from "../ui/parts.tsx";
import { runScreen } from "../ui/screen.tsx";
import { Cancelled } from "../ui/terminal.ts";

const METER_CELLS = 30;
/** Scrolling past a device does not open it. */
const SETTLE_MS = 120;

/** 440 Hz for 0.8 s, faded in and out. */
const TONE = Int16Array.from({ length: RATE * 0.8 }, (_, at) => {
	const fade = Math.min(1, 8 * Math.sin((Math.PI * at) / (RATE * 0.8)));
	return 8000 * fade * Math.sin((2 * Math.PI * 440 * at) / RATE);
});

/** Keeps the devices of `setup` open for as long as they are shown. */
function useAudio({ command, inputDevice, outputDevice }: AudioSetup, use: AudioUse) {
	const [state, setState] = useState<{ audio?: OpenAudio; problem?: string }>({});
	const [cells, setCells] = useState(0);
	useEffect(() => {
		let opened: Promise<OpenAudio> | undefined;
		let shown = true;
		let peak = 0;
		const hear = (frame: Int16Array) => {
			peak = Math.max(meterLevel(frame), peak - 0.03);
			if (shown) setCells(Math.round(peak * METER_CELLS));
		};
		const timer = setTimeout(() => {
			opened = openAudio({ command, inputDevice, outputDevice }, use, hear);
			opened.then(
				(audio) => shown && setState({ audio }),
				(error) => shown && setState({ problem: inert(errorMessage(error)) }),
			);
		}, SETTLE_MS);
		return () => {
			shown = false;
			clearTimeout(timer);
			opened?.then((audio) => audio.close()).catch(() => {});
			setState({});
			setCells(0);
		};
	}, [command, inputDevice, outputDevice, use]);
	return { ...state, cells };
}

function Meter({ setup }: { setup: AudioSetup }) {
	const { audio, problem, cells } = useAudio(setup, "listen");
	if (!audio) return <Waiting problem={problem} />;
	return (
		<Text>
			Say something <Text color={cells < METER_CELLS ? "green" : "red"}>{"█".repeat(cells)}</Text>
			<Text dimColor>{"░".repeat(METER_CELLS - cells)}</Text>
		</Text>
	);
}

function Tone({ setup }: { setup: AudioSetup }) {
	const { audio, problem } = useAudio(setup, "play");
	useInput((input) => {
		if (input !== "t" && input !== " ") return;
		audio?.flush();
		audio?.play(TONE);
	});
	return audio ? <Text>Press t to hear a test tone.</Text> : <Waiting problem={problem} />;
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
		test: (id) => <Meter setup={{ ...setup, inputDevice: id }} />,
	});
	const outputDevice = await ask({
		title: "Speaker (2 of 2)",
		devices: outputs,
		pinned: setup.outputDevice,
		action: "save",
		test: (id) => <Tone setup={{ ...setup, outputDevice: id }} />,
	});
	return { inputDevice, outputDevice };
}
