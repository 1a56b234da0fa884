import { inert, plural } from "../../src/common/text.ts";
import type { Check } from "../../src/install/doctor.ts";

export const MARKS = {
	ok: { sign: "✓", color: "green" },
	warn: { sign: "!", color: "yellow" },
	fail: { sign: "✗", color: "red" },
} as const;

export const LABEL_WIDTH = 12;

export const labelOf = (id: string) => id.replace(/^(self-test).*/, "$1").padEnd(LABEL_WIDTH);

export function plainCheck({ id, status, detail, fix }: Check): string {
	const lines = inert(fix ? `${detail}\n→ ${fix}` : detail).split("\n");
	return `${MARKS[status].sign} ${labelOf(id)}${lines.join(`\n${" ".repeat(LABEL_WIDTH + 2)}`)}`;
}

export function summary(checks: readonly Check[]): string {
	const count = (wanted: string) => checks.filter(({ status }) => status === wanted).length;
	const broken = count("fail") > 0 ? `${plural(count("fail"), "check")} failed` : "Nothing is broken";
	return count("warn") > 0 ? `${broken}; ${plural(count("warn"), "warning")}.` : `${broken}.`;
}
