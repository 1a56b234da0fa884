/** Keeps the helper, and through it the phones, up to date with Pi's state and conversation. */
import { basename } from "node:path";
import type { ExtensionContext, Theme } from "@earendil-works/pi-coding-agent";
import { colorToHex } from "@earendil-works/pi-tui";
import { errorMessage } from "../../../src/common/errors.ts";
import { inert } from "../../../src/common/text.ts";
import { THEME_COLORS, type View } from "../../../src/voice/phone.ts";
import type { Host } from "../../host/host.ts";
import type { HelperLease } from "../helper.ts";
import { watchActivity } from "./activity.ts";
import { forPhone, recentConversation } from "./conversation.ts";

/** Changes are collected for this long, because a reply that is being written changes with every word. */
const BATCH_MS = 80;
/** Pi has no event for some changes, such as a new theme or a `!` command. */
const POLL_MS = 1500;

/** The parts of the view that come from the rest of voice and from other features. */
export type ViewParts = Pick<View, "call" | "queued" | "backgroundCommands" | "notice">;
export type Publisher = ReturnType<typeof startPublisher>;

function themeOf(theme: Theme): View["theme"] {
	const colors = THEME_COLORS.map((name) => [name, colorToHex(theme.colors[name])]);
	return { appearance: theme.appearance, colors: Object.fromEntries(colors) };
}

export function startPublisher(host: Host, { helper }: HelperLease, viewParts: () => ViewParts) {
	const published = { view: "", conversation: "" };
	let batchTimer: NodeJS.Timeout | undefined;
	const watcher = watchActivity(host.pi, publishSoon);
	const pollTimer = setInterval(publishSoon, POLL_MS).unref();

	function viewOf(ctx: ExtensionContext): View {
		const parts = viewParts();
		return {
			...parts,
			project: basename(ctx.cwd),
			theme: themeOf(ctx.ui.theme),
			activity: watcher.activity(ctx),
			queued: parts.queued.map(forPhone),
			backgroundCommands: parts.backgroundCommands.map(({ id, command }) => ({ id, command: forPhone(command) })),
			// Never cut short, because the user approves what a question shows.
			questions: host.questions.open().map((question) => ({ ...question, body: inert(question.body ?? "") })),
		};
	}

	function hasChanged(part: keyof typeof published, value: unknown): boolean {
		const before = published[part];
		published[part] = JSON.stringify(value);
		return published[part] !== before;
	}

	function publish(): void {
		clearTimeout(batchTimer);
		batchTimer = undefined;
		const ctx = host.context();
		if (!ctx) return;
		try {
			const view = viewOf(ctx);
			if (hasChanged("view", view)) helper.notify("showView", view);
			const items = recentConversation(ctx.sessionManager.getBranch(), watcher.live);
			if (hasChanged("conversation", items)) helper.notify("showConversation", items);
		} catch (error) {
			// This runs from timers, where an error over another extension's odd entry would end Pi.
			host.warnOnce(`GipPity cannot show this session: ${errorMessage(error)}`);
		}
	}

	function publishSoon(): void {
		batchTimer ??= setTimeout(publish, BATCH_MS).unref();
	}

	return {
		publish,
		publishSoon,
		compactionBegan: watcher.compactionBegan,
		currentRun: watcher.currentRun,
		stop(): void {
			clearTimeout(batchTimer);
			clearInterval(pollTimer);
			watcher.stop();
		},
	};
}
