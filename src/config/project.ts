/** Decides how much of a project's files applies: all that narrows, and of the rest what the user has said yes to. */
import { existsSync } from "node:fs";
import { lazy } from "../common/values.ts";
import {
	fileWish,
	PROJECT_FILES,
	type ProjectFile,
	projectFilePath,
	recordedAnswers,
	settingWishId,
	type Wish,
} from "./consent.ts";
import type { Field } from "./fields.ts";
import { SCHEMA, type SettingKey, type SettingValues } from "./schema.ts";
import { recordedTrust } from "./trust.ts";

export interface WithheldWish extends Wish {
	/** The user has already said no, and is not asked again. */
	declined: boolean;
}

/** `approvedInPi` says that the user has trusted the folder in a way that Pi's files do not show, such as `--approve`. */
export function reviewProject(agentDir: string, cwd: string, approvedInPi = false) {
	// Most projects ask for nothing, and then neither file is read.
	const trustedOnRecord = lazy(() => recordedTrust(agentDir, cwd) === true);
	const answers = lazy(() => recordedAnswers(agentDir, cwd));
	const settingWishes: Wish[] = [];

	const granted = ({ id }: Wish) => approvedInPi || answers()[id] === true || trustedOnRecord();
	const exists = (file: ProjectFile) => existsSync(projectFilePath(cwd, file));

	return {
		/** The project's files, and the values given to `filterSettings`, that wait for consent. */
		withheld(): WithheldWish[] {
			const fileWishes = (Object.keys(PROJECT_FILES) as ProjectFile[]).filter(exists).map(fileWish);
			return [...settingWishes, ...fileWishes]
				.filter((wish) => !granted(wish))
				.map((wish) => ({ ...wish, declined: answers()[wish.id] === false }));
		},

		/** True for a file that is not there, too: reading it then finds nothing. */
		allowsFile: (file: ProjectFile) => !exists(file) || granted(fileWish(file)),

		/** The project's values that apply, and the keys that it tried to loosen although no project may. */
		filterSettings(wanted: SettingValues, own: Record<string, unknown>) {
			const forbidden: SettingKey[] = [];
			const applied = Object.entries(wanted).filter(([key, value]) => {
				const field = SCHEMA[key as SettingKey] as Field;
				const id = settingWishId(key, value);
				if (id === settingWishId(key, own[key]) || field.widens?.(value, own[key]) === false) return true;
				const wish = { id, description: describe(key, field, value, own[key]) };
				if (field.projectOnlyNarrows) forbidden.push(key as SettingKey);
				else settingWishes.push(wish);
				return !field.projectOnlyNarrows && granted(wish);
			});
			return { applied: Object.fromEntries(applied) as SettingValues, forbidden };
		},
	};
}

function describe(key: string, { label }: Field, value: unknown, own: unknown): string {
	return `${label}: ${JSON.stringify(value).slice(0, 200)} instead of ${JSON.stringify(own)} (${key})`;
}

/** The one line for a user who cannot be asked. */
export function withheldNotice(wishes: Wish[]): string {
	const list = wishes.map(({ description }) => description).join("; ");
	return `This folder's .pi asks for more than your settings give, which is ignored: ${list}. To allow it, run \`pi-codex config allow\` here, or start Pi with --approve.`;
}
