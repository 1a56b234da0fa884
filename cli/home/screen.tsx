/** What `pi-codex` alone shows: health, this window's usage, and the way to each command. */
import type { Command } from "commander";
import { Box, Text } from "ink";
import { useEffect, useState } from "react";
import { errorMessage } from "../../src/common/errors.ts";
import { inert } from "../../src/common/text.ts";
import { VERSION } from "../../src/common/version.ts";
import { type Check, runChecks } from "../../src/install/doctor.ts";
import { currentPlace } from "../../src/install/pi-settings.ts";
import { CheckRow } from "../doctor/screen.tsx";
import { labelOf } from "../doctor/text.ts";
import { KeyHints, Select, Spinner } from "../ui/parts.tsx";
import { runScreen, type ScreenControl } from "../ui/screen.tsx";

const QUICK_CHECKS = ["pi", "extension", "helper", "clashes", "settings", "login"] as const;
/** More would push the menu off a small terminal. */
const MAX_PROBLEMS = 2;

function useLoaded<T>(load: () => Promise<T>): T | undefined {
	const [value, setValue] = useState<T>();
	useEffect(() => void load().then(setValue), [load]);
	return value;
}

const loadHealth = () => runChecks({ place: currentPlace(), names: QUICK_CHECKS });

async function loadUsage(): Promise<string> {
	try {
		const { windowSummary } = await import("../../src/usage/summary.ts");
		return (await windowSummary(currentPlace().agentDir)) ?? "Nothing recorded in this window";
	} catch (error) {
		return errorMessage(error);
	}
}

function Health({ checks }: { checks: Check[] | undefined }) {
	if (!checks) {
		return (
			<Text>
				<Spinner /> health
			</Text>
		);
	}
	// Installing the extension also installs its helper, so a missing helper is then not worth a row.
	const noExtension = checks.some(({ id, status }) => id === "extension" && status === "fail");
	const worthShowing = checks.filter(({ id }) => id !== "helper" || !noExtension);
	const problems = ["fail", "warn"].flatMap((wanted) => worthShowing.filter(({ status }) => status === wanted));
	const fine: Check = {
		id: "health",
		status: "ok",
		detail: "Pi, the extension, its helper and your login are in order",
		fix: null,
	};
	const shown = problems.length > 0 ? problems.slice(0, MAX_PROBLEMS) : [fine];
	return (
		<>
			{shown.map((check) => (
				<CheckRow key={check.id} check={{ ...check, detail: check.detail.split("\n")[0] ?? "" }} />
			))}
			{problems.length > MAX_PROBLEMS && (
				<Text dimColor>{`  ${labelOf("")}and ${problems.length - MAX_PROBLEMS} more, which doctor lists`}</Text>
			)}
		</>
	);
}

function Home({ commands, done }: { commands: Command[] } & ScreenControl<string | undefined>) {
	const usage = useLoaded(loadUsage);
	const choices = commands.map((command) => ({
		value: command.name(),
		label: command.name(),
		hint: command.summary() || command.description(),
	}));
	return (
		<Box flexDirection="column" gap={1}>
			<Text>
				<Text bold>pi-codex</Text> <Text dimColor>{VERSION}</Text>
			</Text>
			<Box flexDirection="column">
				<Health checks={useLoaded(loadHealth)} />
				<Text wrap="truncate-end">{`• ${labelOf("usage")}${inert(usage ?? "")}`}</Text>
			</Box>
			<Select choices={choices} onSelect={done} onCancel={() => done(undefined)} />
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

export async function openHome(program: Command): Promise<void> {
	const commands = program
		.createHelp()
		.visibleCommands(program)
		.filter((command) => command.name() !== "help");
	const name = await runScreen<string | undefined>((control) => <Home commands={commands} {...control} />, {
		erase: true,
	});
	// The health checks may still be running.
	if (!name) process.exit();
	const needsArgument = commands
		.find((command) => command.name() === name)
		?.registeredArguments.some(({ required }) => required);
	await program.parseAsync(needsArgument ? ["help", name] : [name], { from: "user" });
}
