/** Small helpers for finding, making and updating elements. */

export const element = <T extends HTMLElement = HTMLButtonElement>(id: string) => document.getElementById(id) as T;

/** Makes an element. Strings among the children become text, never markup. */
export function create<Tag extends keyof HTMLElementTagNameMap>(
	tag: Tag,
	properties: Partial<HTMLElementTagNameMap[Tag]>,
	...children: (Node | string | false | undefined)[]
): HTMLElementTagNameMap[Tag] {
	const made = Object.assign(document.createElement(tag), properties);
	made.append(...children.filter((child): child is Node | string => Boolean(child)));
	return made;
}

/** Sets an element's text only if it differs, because a screen reader announces every change. */
export function setText(id: string, text: string): void {
	if (element(id).textContent !== text) element(id).textContent = text;
}

/**
 * Returns a function that makes `parent` show a list of values. An element stays as it is, with its focus, selection and
 * scroll position, for as long as its value does not change. `draw` gets the element that it replaces.
 */
export function keyedList<Value>(
	parent: HTMLElement,
	keyOf: (value: Value, index: number) => string | number,
	draw: (value: Value, replaced: HTMLElement | undefined) => HTMLElement,
): (values: Value[]) => void {
	let shown = new Map<string | number, { value: Value; node: HTMLElement }>();
	return (values) => {
		const before = shown;
		shown = new Map();
		for (const [index, value] of values.entries()) {
			const key = keyOf(value, index);
			const old = before.get(key);
			const same = old && (old.value === value || JSON.stringify(old.value) === JSON.stringify(value));
			shown.set(key, { value, node: same ? old.node : draw(value, old?.node) });
		}
		for (const [key, { node }] of before) if (shown.get(key)?.node !== node) node.remove();
		for (const [index, { node }] of [...shown.values()].entries())
			if (parent.children[index] !== node) parent.insertBefore(node, parent.children[index] ?? null);
	};
}
