/** Which proxy a socket takes. The rules are Pi's, so that a socket goes the way of Pi's other requests. */
const SPEAKS_HTTP = /^(https?:\/\/|(?!.*:\/\/))/i;

/** `example.com`, `.example.com` and `*.example.com` each cover the host and all below it. */
function isExempt(rule: string, host: string, port: string): boolean {
	const [, name = rule, only = port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(rule) ?? [];
	const domain = name.replace(/^[*.]+|[[\]]/g, "");
	return rule === "*" || (only === port && `.${host}`.endsWith(`.${domain}`) && domain !== "");
}

/** The proxy's URL for a ws(s) or http(s) URL. Throws rather than go round a proxy that it cannot use. */
export function proxyFor(target: string, env: NodeJS.ProcessEnv): string | undefined {
	const read = (name: string) => env[name] || env[name.toUpperCase()] || "";
	const { protocol, hostname, port } = new URL(target);
	const secure = protocol === "https:" || protocol === "wss:";
	const host = hostname.replace(/[[\]]/g, "");
	const rules = read("no_proxy").toLowerCase().split(/[,\s]/);
	if (rules.some((rule) => isExempt(rule, host, port || (secure ? "443" : "80")))) return undefined;

	// ALL_PROXY often names a SOCKS server for other programs. Pi's requests do not go there.
	const general = SPEAKS_HTTP.test(read("all_proxy")) && read("all_proxy");
	const proxy = (secure && read("https_proxy")) || read("http_proxy") || general;
	if (!proxy) return undefined;
	if (!SPEAKS_HTTP.test(proxy)) throw new Error("a WebSocket needs an http or https proxy");
	return proxy.includes("://") ? proxy : `http://${proxy}`;
}
