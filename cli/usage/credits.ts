/** `pi-codex usage credits` and `pi-codex usage redeem`. */
import { UserError } from "../../src/common/errors.ts";
import { defaultAgentDir } from "../../src/common/paths.ts";
import { describeCredits, listCredits, redeemCredit } from "../../src/usage/credits.ts";
import { confirm } from "../ui/ask.ts";
import { Cancelled, printJson } from "../ui/terminal.ts";
import { storedLogin } from "./login.ts";
import { adoptTimezone, type OutputOptions } from "./output.ts";

type Options = OutputOptions & { provider?: string; yes?: boolean };

async function usableLogin({ provider }: Options) {
	const login = await storedLogin(defaultAgentDir(), provider);
	if (login.unusable) throw login.unusable;
	return login;
}

export async function showCredits(options: Options): Promise<void> {
	adoptTimezone(options);
	const credits = await listCredits(await usableLogin(options));
	if (options.json) printJson(credits);
	else console.log(describeCredits(credits));
}

export async function redeem(id: string | undefined, options: Options): Promise<void> {
	const login = await usableLogin(options);
	const result = await redeemCredit(defaultAgentDir(), login, id, (question) => confirm(question, options));
	if (!result) throw new Cancelled();
	if (options.json) printJson(result);
	else if (result.done) console.log(result.message);
	if (!result.done) throw new UserError(result.message);
}
