/** Decides how much of a project's files applies: all that narrows, and of the rest what the user has said yes to. */
import { existsSync } from "node:fs";
import { lazy } from "../common/values.ts";
import {
	fileRequest,
	PROJECT_FILES,
	type ProjectFile,
	type ProjectRequest,
	projectFilePath,
	recordedAnswers,
	settingRequestId,
} from "./consent.ts";
import type { Field } from "./fields.ts";
import { SCHEMA, type SettingKey, type SettingValues } from "./schema.ts";
import { recordedTrust } from "./trust.ts";

export interface WithheldRequest extends ProjectRequest {
	/** The user has already said no, and is not asked again. */
	declined: boolean;
}

/** `approvedInPi` says that the user has trusted the folder in a way that Pi's files do not show, such as `--approve`. */
export function reviewProject(agentDir: string, cwd: string, approvedInPi = false) {
	// Most projects ask for nothing, and then neither file is read.
	const trustedOnRecord = lazy(() => recordedTrust(agentDir, cwd) === true);
	const answers = lazy(() => recordedAnswers(agentDir, cwd));
	const settingRequests: ProjectRequest[] = [];

	const folderApproved = () => approvedInPi || trustedOnRecord();
	const granted = ({ id }: ProjectRequest) => folderApproved() || answers()[id] === true;
	const needsOwnConsent = (file: ProjectFile) => existsSync(projectFilePath(cwd, file)) && !folderApproved();

	return {
		/** The project's files, and the values given to `filterSettings`, that wait for consent. */
		withheld(): WithheldRequest[] {
			const fileRequests = (Object.keys(PROJECT_FILES) as ProjectFile[])
				.filter(needsOwnConsent)
				.map((file) => fileRequest(cwd, file));
			return [...settingRequests, ...fileRequests]
				.filter((request) => !granted(request))
				.map((request) => ({ ...request, declined: answers()[request.id] === false }));
		},

		/** True for a file that is not there, too: reading it then finds nothing. */
		allowsFile: (file: ProjectFile) => !needsOwnConsent(file) || granted(fileRequest(cwd, file)),

		/** The project's values that apply, and the keys that it tried to loosen although no project may. */
		filterSettings(wanted: SettingValues, userValues: Record<string, unknown>) {
			const isProtected = userValues["sandbox.mode"] !== "off" || userValues["tools.viewImageWorkspaceOnly"] === true;
			const forbidden: SettingKey[] = [];
			const applied = Object.entries(wanted).filter(([key, value]) => {
				const field = SCHEMA[key as SettingKey] as Field;
				const id = settingRequestId(key, value);
				if (
					id === settingRequestId(key, userValues[key]) ||
					field.widens?.(value, userValues[key], isProtected) === false
				)
					return true;
				const request = { id, description: describe(key, field, value, userValues[key]) };
				if (field.projectOnlyNarrows) forbidden.push(key as SettingKey);
				else settingRequests.push(request);
				return !field.projectOnlyNarrows && granted(request);
			});
			return { applied: Object.fromEntries(applied) as SettingValues, forbidden };
		},
	};
}

function describe(key: string, { label }: Field, value: unknown, userValue: unknown): string {
	return `${label}: ${JSON.stringify(value).slice(0, 200)} instead of ${JSON.stringify(userValue)} (${key})`;
}

/** The one line for a user who cannot be asked. */
export function withheldNotice(requests: ProjectRequest[]): string {
	const list = requests.map(({ description }) => description).join("; ");
	return `This folder's .pi asks for more than your settings give, which is ignored: ${list}. To allow it, run \`pi-codex config allow\` here, or start Pi with --approve.`;
}
