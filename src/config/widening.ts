/**
 * The rules by which a setting says when a project's value gives more than the user's own: more rights, more spending,
 * code to run, or text in a prompt. Such a value needs the user's consent; any other applies at once.
 */

/** `own` is the value without the project's file. */
export type Widens<T> = (value: T, own: T) => boolean;

export const never: Widens<unknown> = () => false;
export const always: Widens<unknown> = () => true;
export const whenOn: Widens<boolean> = (value) => value;
export const whenOff: Widens<boolean> = (value) => !value;
export const whenHigher: Widens<number> = (value, own) => value > own;
export const whenAddedTo: Widens<readonly string[]> = (value, own) => value.some((item) => !own.includes(item));

export function whenOneOf(...wide: unknown[]): Widens<unknown> {
	return (value) => wide.includes(value);
}

/** The values from the narrowest to the widest. */
export function inOrder(...values: unknown[]): Widens<unknown> {
	return (value, own) => values.indexOf(value) > values.indexOf(own);
}
