/**
 * Tells a model that the user named at start from one that Pi fell back on, when a session on Luna Reserve is resumed.
 *
 * Assumes: `process.argv` holds Pi's arguments, and `--model` is the flag that names a model.
 *
 * If that fails: the session goes on with Luna Reserve, which the footer shows, until the user picks another model.
 */
export function startedWithModelFlag(): boolean {
	return process.argv.some((word) => /^--model(=|$)/.test(word));
}
