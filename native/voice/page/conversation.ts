/** Draws the conversation. It follows the newest item, unless the user has scrolled up to read. */
import type { ActivityRow, Item } from "../../../src/voice/phone.ts";
import { create, element, keyedList } from "./dom.ts";
import { codeBlock, drawMarkdown } from "./markdown.ts";

/** In pixels. A reader this close to the end is following it. */
const NEAR_END = 24;

const scroller = element<HTMLElement>("scroller");
const list = element<HTMLElement>("conversation");
const showItems = keyedList<Item>(list, ({ id }) => id, drawItem);
const showQueued = keyedList<string>(element("queued"), (_text, index) => index, drawQueued);
let items = new Map<string, Item>();
let following = true;
let lastScrollTop = 0;

function drawStep(
	{ state, verb, subject, outcome, body }: ActivityRow,
	replaced: HTMLElement | undefined,
): HTMLElement {
	const heading = create(
		"summary",
		{},
		create("b", {}, `${verb} `),
		create("span", { className: "subject" }, subject),
		outcome && create("span", { className: "outcome" }, ` ${outcome}`),
	);
	const open = replaced instanceof HTMLDetailsElement && replaced.open;
	return create("details", { className: `step ${state}`, open }, heading, body && codeBlock(body.text, body.format));
}

function drawItem(item: Item, replaced: HTMLElement | undefined): HTMLElement {
	if (item.kind === "step") return drawStep(item, replaced);
	if (item.kind === "note") return create("p", { className: item.isError ? "note error" : "note" }, item.text);
	if (item.from === "assistant" && !item.spoken) return drawMarkdown(item.text);
	return create("p", { className: item.spoken ? `${item.from} spoken` : item.from, dir: "auto" }, item.text);
}

function drawQueued(text: string): HTMLElement {
	return create("p", { className: "user queued", dir: "auto" }, text, create("small", {}, "Queued"));
}

export function scrollToEnd(): void {
	following = true;
	scroller.scrollTop = scroller.scrollHeight;
	lastScrollTop = scroller.scrollTop;
}

/** Runs `change`, and keeps what the user is reading in place even if items above it come or go. */
function keepingPosition(change: () => void): void {
	const top = scroller.getBoundingClientRect().top;
	const reading = [...list.children].find((child) => child.getBoundingClientRect().bottom > top);
	const [offset = 0, scrolled] = [reading?.getBoundingClientRect().top, scroller.scrollTop];
	change();
	if (following) scrollToEnd();
	else if (reading?.isConnected) scroller.scrollTop += reading.getBoundingClientRect().top - offset;
	else scroller.scrollTop = scrolled;
}

export function updateConversation(order: string[], changed: Item[]): void {
	const known = new Map([...items, ...changed.map((item) => [item.id, item] as const)]);
	const ordered = order.flatMap((id) => known.get(id) ?? []);
	items = new Map(ordered.map((item) => [item.id, item]));
	keepingPosition(() => showItems(ordered));
}

export function updateQueued(texts: string[]): void {
	keepingPosition(() => showQueued(texts));
}

// Only an element that takes focus can be scrolled with a keyboard.
scroller.tabIndex = 0;
scroller.onscroll = () => {
	const { scrollTop, scrollHeight, clientHeight } = scroller;
	// Only a move upwards ends the following. The end also moves away when the conversation grows.
	if (scrollHeight - scrollTop - clientHeight < NEAR_END) following = true;
	else if (scrollTop < lastScrollTop) following = false;
	lastScrollTop = scrollTop;
};
// Someone who opens a step wants to read it.
list.onclick = ({ target }) => {
	if (target instanceof Element && target.closest("details:not([open]) > summary")) following = false;
};
// A keyboard, a long draft or a question takes room from the conversation.
new ResizeObserver(() => following && scrollToEnd()).observe(scroller);
