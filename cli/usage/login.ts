/** The Codex login as Pi stored it. Refreshing it here would void the refresh token that a running Pi holds. */
import {
	CODEX_BASE_URL,
	CODEX_PROVIDER,
	type CodexLogin,
	LOGIN_REMEDY,
	toCodexLogin,
} from "../../src/common/codex-login.ts";
import { isOffline } from "../../src/common/environment.ts";
import { UserError } from "../../src/common/errors.ts";
import { signInWithChatGptError } from "../../src/usage/backend.ts";
import { recordOf } from "../../src/usage/import/reader.ts";
import { codexProvidersIn, readPiFile } from "../../src/usage/import/sources.ts";

const IN_PI = "Use /codex usage in Pi.";

/** A login that is expired or offline comes back with `unusable`: it names the account, but must not be sent. */
export async function storedLogin(agentDir: string, wanted?: string): Promise<CodexLogin & { unusable?: Error }> {
	const read = (name: string) => readPiFile(agentDir, `${name}.json`);
	const [auth, models, settings] = await Promise.all([read("auth"), read("models"), read("settings")]);
	adoptProxy(settings);
	const configOf = (name: string) => recordOf(recordOf(models.providers)[name]);
	const known = [CODEX_PROVIDER, ...codexProvidersIn(models)];
	const usable = known.filter((name) => auth[name] ?? configOf(name).apiKey);
	if (wanted && !known.includes(wanted)) {
		throw new UserError(`${wanted} is not a Codex provider.`, `Choose from: ${[...new Set(known)].join(", ")}.`);
	}
	const provider = wanted ?? usable.find((name) => name === settings.defaultProvider) ?? usable[0] ?? CODEX_PROVIDER;
	const { baseUrl = CODEX_BASE_URL, apiKey, headers } = configOf(provider);
	const { access, key, expires } = recordOf(auth[provider]);
	const token = typeof access === "string" ? access : resolveValue(key ?? apiKey);
	if (!token && !wanted && recordOf(auth.openai).type === "oauth") throw signInWithChatGptError();
	if (!token) throw new UserError("Pi has no Codex login.", LOGIN_REMEDY);
	const configured = Object.entries(recordOf(headers)).map(([name, value]) => [name, resolveValue(value)]);
	const login = toCodexLogin(provider, String(baseUrl), token, Object.fromEntries(configured));

	if (isOffline()) {
		return {
			...login,
			unusable: new UserError("PI_OFFLINE is set, so the backend was not asked.", "Unset it to go online."),
		};
	}
	if (typeof expires !== "number" || expires > Date.now()) return login;
	const remedy = "Only Pi renews it: send a prompt there or open /codex usage, then try again.";
	return { ...login, unusable: new UserError("The Codex login has expired.", remedy) };
}

/** Uses Pi's `httpProxy` setting, unless the environment names a proxy. */
function adoptProxy({ httpProxy }: Record<string, unknown>): void {
	if (typeof httpProxy !== "string" || !httpProxy.trim()) return;
	for (const name of ["HTTP_PROXY", "HTTPS_PROXY"]) process.env[name] ??= httpProxy.trim();
}

/** A key or header in Pi's notation: text with `$NAME` or `${NAME}`, where `$$` and `$!` are literal. */
function resolveValue(value: unknown): string | undefined {
	if (typeof value !== "string") return undefined;
	if (value.startsWith("!"))
		throw new UserError("The provider gets a credential from a command, which only Pi runs.", IN_PI);
	return value.replace(/\$(?:([$!])|\{(\w+)\}|([A-Za-z_]\w*))/g, (_, literal, braced, bare) => {
		const found = literal ?? process.env[braced ?? bare];
		if (found === undefined) throw new UserError(`The provider needs $${braced ?? bare}, which is not set.`, IN_PI);
		return found;
	});
}
