/** Undoing a change whose neighbouring lines the user has edited since. */
import { expect, test } from "bun:test";
import { mergeBytes } from "../../src/patch/merge.ts";

const CONFLICT = undefined;
const SAVE = "def save():/  commit()";
const RESET = `${SAVE}//def reset():/  rollback()`;

// The file before the change, after it, after the user's edit, and after undo. A slash ends a line.
test.each([
	["a line at the end of a new function", SAVE, RESET, `${RESET}/  drop()`, CONFLICT],
	["a key of a new section", "web:/  a: 1", "web:/  a: 1/db:/  b: 2", "web:/  a: 1/db:/  b: 2/  c: 3", CONFLICT],
	["a decorator of a new function", SAVE, `def ok():/  pass/${SAVE}`, `@public/def ok():/  pass/${SAVE}`, CONFLICT],
	["an else of a new if", "if a:/  x", "if a:/  x/if b:/  y", "if a:/  x/if b:/  y/else:/  z", CONFLICT],
	["a line in a block that the change wrapped", "x", "if a:/  x", "if a:/  x/  y", CONFLICT],
	["a deleted line that is typed in again", "a/b/c", "a/c", "a/b/c2", CONFLICT],
	["the same, in other words", "a/b/c", "a/c", "a/b2/c2", CONFLICT],
	["an edit beside a deleted line", "a/b/c", "a/c", "a/c2", "a/b/c2"],
	["a function after a new one", SAVE, RESET, `${RESET}//def g():/  pass`, `${SAVE}//def g():/  pass`],
	[
		"a line in a renamed function",
		SAVE,
		"def put():/  commit()",
		"def put():/  log()/  commit()",
		"def save():/  log()/  commit()",
	],
	[
		"a decorator of a renamed function",
		SAVE,
		"def put():/  commit()",
		"@public/def put():/  commit()",
		`@public/${SAVE}`,
	],
	["a comment above shortened code", "r = 1/use(r)", "use(1)", "# why/use(1)", "# why/r = 1/use(r)"],
	["a block after shortened code", "f {/  a/}", "f = a", "f = a/g {/  b/}", "f {/  a/}/g {/  b/}"],
	["a statement after new ones", SAVE, `${SAVE}/  if a:/    b`, `${SAVE}/  if a:/    b/  c`, `${SAVE}/  c`],
])("%s", (_name, before, changed, now, expected) => {
	const bytesOf = (text) => Buffer.from(`${text.replaceAll("/", "\n")}\n`);
	const merged = mergeBytes(bytesOf(changed), bytesOf(now), bytesOf(before));
	expect(merged).toEqual(expected === CONFLICT ? expect.any(Number) : bytesOf(expected));
});
