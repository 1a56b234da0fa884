/** What an older Pi cannot do. Each such feature is off there, and says so when the user asks for it. */
import { UserError } from "../../../src/common/errors.ts";
import { isRecord } from "../../../src/common/values.ts";
import { settingValue } from "../../../src/config/load.ts";
import { SCHEMA, type SettingKey } from "../../../src/config/schema.ts";
import type { Profile } from "../../../src/profiles/profile.ts";
import { resolveProfile } from "../../../src/profiles/resolve.ts";
import type { Host } from "../../host/host.ts";
import { IS_OLDER_PI, needsNewerPi } from "./version.ts";

/** Each of these does nothing on an older Pi when it is moved from its default. */
const NEWER_SETTINGS: SettingKey[] = [
	"executionMode",
	"prompt.heavySystemPromptOverwrite",
	"prompt.currentTimeReminderMinutes",
	"compaction.continuity",
	"compaction.method",
	"tools.autoReasoning",
	"tools.viewImageFallback",
	"openai.fast",
	"openai.cacheDiagnostics",
	"openai.cacheKeepalive",
	"openai.lunaCacheKeepaliveMinutes",
	"openai.harnessIdentifierHeader",
	"usage.resumeAfterLimit",
];

const NEWER_SUBCOMMANDS = ["usage", "voice"];

/** `resolveProfile`, without what this Pi cannot do. On a current Pi, that is the whole profile. */
export const resolveProfileForThisPi: typeof resolveProfile = (model, settings, ...rest) =>
	IS_OLDER_PI
		? withoutNewerFeatures(resolveProfile(model, { ...settings, executionMode: "normal" }, ...rest))
		: resolveProfile(model, settings, ...rest);

function withoutNewerFeatures(profile: Profile): Profile {
	const { tools } = profile;
	return {
		...profile,
		wire: undefined,
		fast: undefined,
		compaction: "pi",
		prefersNativeCompaction: false,
		tools: {
			...tools,
			viewImage: tools.viewImage === "image" && "image",
			// Pi's transport drops the image that a hosted tool returns.
			imageGeneration: tools.imageGeneration === "standalone" && "standalone",
			changeReasoning: false,
		},
	};
}

function asksForFeature(key: SettingKey, value: unknown): boolean {
	if (isRecord(value)) return Object.values(value).some(Boolean);
	return value !== SCHEMA[key].default && value !== "never";
}

export function explainMissingFeatures(host: Host): void {
	host.onChange(() => {
		const wanted = NEWER_SETTINGS.filter((key) => asksForFeature(key, settingValue(host.settings(), key)));
		for (const key of wanted) host.warnOnce(needsNewerPi(`The setting ${key}`));
	});
	const description = "Needs a newer Pi";
	for (const name of NEWER_SUBCOMMANDS) {
		const run = () => Promise.reject(new UserError(needsNewerPi(`/codex ${name}`)));
		host.addCommand({ name, description, run });
	}
	host.pi.registerCommand("fast", { description, handler: async () => host.tell(needsNewerPi("/fast"), "error") });
}
