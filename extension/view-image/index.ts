import type { ToolDefinition } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { isRecord } from "../../src/common/values.ts";
import { markDetail, VIEW_TOOL } from "../../src/image/detail.ts";
import type { FittedImage } from "../../src/image/fit.ts";
import type { SpareHelper } from "../../src/image/load.ts";
import type { Profile } from "../../src/profiles/profile.ts";
import type { Host, ToolOffer } from "../host/host.ts";
import { prepareArguments } from "./arguments.ts";
import { viewRenderers } from "./render.ts";
import type { ViewDetails } from "./view.ts";

const path = Type.String();
const withDetail = Type.Object({ path, detail: Type.Optional(Type.String({ enum: ["high", "original"] })) });

export type ViewTool = ToolDefinition<typeof withDetail, ViewDetails>;

/** Responses Lite has no `detail`, and takes no larger images. */
const allowsOriginal = ({ tools, wire }: Profile) => tools.originalImageDetail && !wire?.lite;

export function registerViewImage(host: Host): void {
	const { pi } = host;
	const offer: ToolOffer = { name: VIEW_TOOL, when: (profile) => profile.tools.viewImage !== false };
	/** By call id, from the call's end until its message is stored. */
	const fullImages = new Map<string, { shown: string; full: FittedImage }>();
	const spare: SpareHelper = [];
	let registered: string | undefined;

	const execute: ViewTool["execute"] = async (id, { path, detail }, signal, _onUpdate, ctx) => {
		const original = detail === "original" && allowsOriginal(host.profile());
		const { viewImage } = await import("./view.ts");
		const { result, full } = await viewImage(host, path, original, ctx, signal, spare);
		const [block] = result.content;
		if (full && block?.type === "image") fullImages.set(id, { shown: block.data, full });
		return result;
	};

	function registerTool(): void {
		const { mode, tools } = host.profile();
		const describesImages = tools.viewImage === "describe";
		const original = allowsOriginal(host.profile());
		const shape = [mode, describesImages, original].join();
		if (shape === registered) return;
		registered = shape;
		offer.usage = `view_image({path}): ${describesImages ? "{description}" : "{image_url} // pass to image()"}`;
		pi.registerTool({
			name: VIEW_TOOL,
			label: VIEW_TOOL,
			description: describesImages ? "Get a description of a local image." : "View a local image.",
			parameters: (original ? withDetail : Type.Object({ path })) as typeof withDetail,
			outputSchema: Type.Object({ [describesImages ? "description" : "image_url"]: Type.String() }),
			// Pi's own codemode cannot show a script's image to the model. Our cells can.
			exposure: mode === "normal" ? "model-only" : "direct",
			defaultActive: false,
			annotations: { readOnlyHint: true },
			prepareArguments,
			execute,
			...viewRenderers(host.settings),
		});
	}

	registerTool();
	host.onChange(registerTool);
	host.offerTool(offer);

	// Pi shrinks every image that a tool returns, so the original goes in afterwards, unless a hook replaced the image.
	pi.on("message_end", ({ message }) => {
		const kept = message.role === "toolResult" && fullImages.get(message.toolCallId);
		if (!kept) return undefined;
		const { data, mimeType } = kept.full;
		const content = message.content.map((part) =>
			part.type === "image" && part.data === kept.shown ? { ...part, data, mimeType } : part,
		);
		return { message: { ...message, content } };
	});
	pi.on("before_provider_request", ({ payload }) => {
		if (allowsOriginal(host.profile()) && isRecord(payload) && Array.isArray(payload.input)) markDetail(payload.input);
	});
	pi.on("turn_start", () => fullImages.clear());
}
