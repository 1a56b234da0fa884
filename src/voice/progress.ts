/** How much of a reply that is still being written can be spoken: two sentences at first, then whole paragraphs. */
export function speakableLength(text: string, spoken: number): number {
	const boundary = spoken === 0 ? /(?<!^\s*\d+)[.!?]\s+(?=\S)|[。！？]\s*(?=\S)|\n\n+(?=\S)/gm : /\n\n+(?=\S)/g;
	const ends = [...text.slice(spoken).matchAll(boundary)].map((match) => spoken + match.index + match[0].length);
	const end = ends.length >= (spoken === 0 ? 2 : 1) ? (ends.at(-1) ?? spoken) : spoken;
	// Half a code block makes no sense to the listener.
	const insideCode = text.slice(0, end).split("```").length % 2 === 0;
	return insideCode ? spoken : end;
}
