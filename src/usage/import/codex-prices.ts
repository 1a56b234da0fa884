/** Prices for Codex CLI's responses. Its files hold only tokens, and the command line cannot ask Pi's catalog. */
import type { ModelCost } from "@earendil-works/pi-ai";
import { FOREVER, type Ledger } from "../ledger.ts";
import { type Cost, promptSize, type Route, type Tokens } from "../rows.ts";

/** Dollars per million tokens, by model. */
export type Prices = Record<string, ModelCost>;

function flat(input: number, output: number, cacheRead: number, cacheWrite = 0): ModelCost {
	return { input, output, cacheRead, cacheWrite };
}

/** For models whose long prompts cost twice as much, and the output to them half as much again. */
function tiered(input: number, output: number, cacheRead: number, cacheWrite = 0): ModelCost {
	const long = { inputTokensAbove: 272_000, ...flat(input * 2, output * 1.5, cacheRead * 2, cacheWrite * 2) };
	return { ...flat(input, output, cacheRead, cacheWrite), tiers: [long] };
}

/** A test compares these with Pi's catalog, and the retired models that it lacks with ccusage. */
export const KNOWN_PRICES: Prices = {
	"gpt-5": flat(1.25, 10, 0.125),
	"gpt-5-codex": flat(1.25, 10, 0.125),
	"gpt-5.1": flat(1.25, 10, 0.125),
	"gpt-5.1-codex": flat(1.25, 10, 0.125),
	"gpt-5.1-codex-max": flat(1.25, 10, 0.125),
	"gpt-5.1-codex-mini": flat(0.25, 2, 0.025),
	"gpt-5.2": flat(1.75, 14, 0.175),
	"gpt-5.2-codex": flat(1.75, 14, 0.175),
	"gpt-5.3-codex": flat(1.75, 14, 0.175),
	"gpt-5.4": tiered(2.5, 15, 0.25),
	"gpt-5.4-mini": flat(0.75, 4.5, 0.075),
	"gpt-5.5": tiered(5, 30, 0.5),
	"gpt-5.6-luna": tiered(0.2, 1.2, 0.02, 0.25),
	"gpt-5.6-sol": tiered(4, 20, 0.4, 5),
	"gpt-5.6-terra": tiered(2, 12, 0.2, 2.5),
	"gpt-6-astra": tiered(10, 50, 1, 12.5),
	"gpt-6-luna": tiered(0.1, 0.5, 0.01, 0.125),
	"gpt-6-sol": tiered(2, 10, 0.2, 2.5),
	"gpt-6.1-sol": tiered(2, 10, 0.1, 2.5),
	"gpt-6.1-terra": tiered(1, 5, 0.05, 1.25),
	"gpt-6.2-astra": tiered(8, 40, 0.4, 10),
	"gpt-6.2-sol": tiered(2, 10, 0.1, 2.5),
	"gpt-6.3-astra": tiered(8, 40, 0.4, 10),
};

export function priceOf(prices: Prices, model: string): ModelCost | undefined {
	return Object.hasOwn(prices, model) ? prices[model] : undefined;
}

/** `multiplier` is the tier's. */
export function costOf(tokens: Tokens, price: ModelCost | undefined, multiplier: number): Cost {
	if (!price) return { input: 0, cacheRead: 0, cacheWrite: 0, total: 0 };
	const prompt = promptSize(tokens);
	const rates = price.tiers?.findLast(({ inputTokensAbove }) => prompt > inputTokensAbove) ?? price;
	const scale = multiplier / 1e6;
	const input = tokens.input * rates.input * scale;
	const output = tokens.output * rates.output * scale;
	const cacheRead = tokens.cacheRead * rates.cacheRead * scale;
	const cacheWrite = tokens.cacheWrite * rates.cacheWrite * scale;
	return { input, cacheRead, cacheWrite, total: input + output + cacheRead + cacheWrite };
}

const STORED_PRICES = "prices";

/**
 * The prices to import with: ours, and for newer models those that Pi's catalog had when Usage was last opened in Pi.
 * Responses that were recorded before their model's price was known get it now.
 */
export async function updatePrices(ledger: Ledger, fromCatalog: Prices = {}): Promise<Prices> {
	const stored = ledger.get<Prices>(STORED_PRICES);
	const prices = { ...stored, ...fromCatalog, ...KNOWN_PRICES };
	if (JSON.stringify(prices) === JSON.stringify(stored)) return prices;
	await ledger.write(() => {
		ledger.set(STORED_PRICES, prices);
		const canBePriced = ({ route }: { route: Route }) => !route.priced && priceOf(prices, route.model);
		if (!ledger.sums(0, FOREVER).some(canBePriced)) return;
		for (const row of ledger.rows(0, FOREVER).filter(canBePriced)) {
			const usd = costOf(row, priceOf(prices, row.route.model), row.route.multiplier).total;
			ledger.remove(row);
			ledger.add(ledger.session(row.session), [{ ...row, usd, route: { ...row.route, priced: 1 } }]);
		}
	});
	return prices;
}
