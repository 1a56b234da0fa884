/** Imported `with { type: "text" }`. */
declare module "*.md" {
	const text: string;
	export default text;
}

/** Imported `with { type: "file" }`. */
declare module "*.wasm" {
	const path: string;
	export default path;
}
