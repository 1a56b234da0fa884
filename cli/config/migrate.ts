import { styleText } from "node:util";
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import { defaultAgentDir } from "../../src/common/paths.ts";
import { inert } from "../../src/common/text.ts";
import { applyMigration, globalMigrations, type Migration, settingsMigration } from "../../src/install/migrate.ts";
import { displayPath } from "../../src/install/system.ts";
import { confirm } from "../ui/ask.ts";
import { Cancelled, printLine } from "../ui/terminal.ts";
import { fileOf, type Targeted } from "./target.ts";

const COLORS: Record<string, "green" | "red" | "cyan"> = { "+": "green", "-": "red", "@": "cyan" };

export async function migrate({ project, dryRun, yes }: Targeted & { dryRun?: boolean; yes?: boolean }): Promise<void> {
	const migrations = project ? settingsMigration(fileOf("project")) : globalMigrations(defaultAgentDir());
	if (migrations.length === 0) return printLine("The settings are up to date.");
	migrations.forEach(printDiff);
	if (dryRun) return;
	if (!(await confirm("Write these changes, keeping a backup?", { yes }))) throw new Cancelled();
	for (const migration of migrations) {
		const backup = await applyMigration(migration);
		printLine(`Wrote ${displayPath(migration.path)}${backup ? `; the old file is ${displayPath(backup)}` : ""}`);
	}
}

function printDiff({ path, before, after }: Migration): void {
	const diff = createTwoFilesPatch(path, path, before, after, undefined, undefined, {
		headerOptions: FILE_HEADERS_ONLY,
	});
	for (const line of inert(diff).split("\n")) {
		const color = COLORS[line.charAt(0)];
		console.log(color ? styleText(color, line) : line);
	}
}
