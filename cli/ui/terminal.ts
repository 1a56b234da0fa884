/** Whether a person is there to see a screen and answer it. A pipe gets plain text and is never prompted. */
export function isInteractive(): boolean {
	return process.stdout.isTTY === true && process.stdin.isTTY === true && process.env.TERM !== "dumb";
}

export function printJson(value: unknown): void {
	console.log(JSON.stringify(value, null, 2));
}
