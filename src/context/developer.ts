/** Custom messages that reach Responses models with the developer role. */
import { isRecord } from "../common/values.ts";

export const DEVELOPER_MESSAGE_TYPE = "codex-developer-message";
const MARK = "@howaboua/pi-codex-conversion/developer-message";

export interface CustomMessageDraft {
	customType: string;
	content: string;
	display: boolean;
	details?: object;
}

/** Marks a message for `pi.sendMessage`, a `before_agent_start` result or a `custom_message` boundary entry. */
export function asDeveloperMessage(message: CustomMessageDraft): CustomMessageDraft {
	const mark = { protocol: 1, id: crypto.randomUUID() };
	return {
		...message,
		details: message.customType === DEVELOPER_MESSAGE_TYPE ? mark : { ...message.details, [MARK]: mark },
	};
}

export function isDeveloperMessage({ customType, details }: { customType: string; details?: unknown }): boolean {
	const mark = customType === DEVELOPER_MESSAGE_TYPE || !isRecord(details) ? details : details[MARK];
	return isRecord(mark) && mark.protocol === 1;
}
