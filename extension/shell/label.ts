/** The start of a command or a cell, enough to name it in a message or a stored entry. */
export const labelOf = (source: string) => source.slice(0, 200).toWellFormed();
