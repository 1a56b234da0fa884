/**
 * The rules by which a setting says when a project's value gives more than the user's own: more rights, more spending,
 * code to run, or text in a prompt. Such a value needs the user's consent; any other applies at once.
 */

/** `userValue` is the value without the project's file. `isProtected`: the user confines our tools, as by the sandbox. */
export type Widens<T> = (value: T, userValue: T, isProtected: boolean) => boolean;

export const never: Widens<unknown> = () => false;
export const always: Widens<unknown> = () => true;
export const whenOn: Widens<boolean> = (value) => value;
export const whenOff: Widens<boolean> = (value) => !value;
export const whenHigher: Widens<number> = (value, userValue) => value > userValue;
export const whenAddedTo: Widens<readonly string[]> = (value, userValue) =>
	value.some((item) => !userValue.includes(item));

export function whenOneOf(...wide: unknown[]): Widens<unknown> {
	return (value) => wide.includes(value);
}

/** The values from the narrowest to the widest. */
export function inOrder(...values: unknown[]): Widens<unknown> {
	return (value, userValue) => values.indexOf(value) > values.indexOf(userValue);
}

/** For a setting that can bring Pi's own tools back, which do not obey the limits that the user has put on ours. */
export function orWhenProtected<T>(widens: Widens<T>): Widens<T> {
	return (value, userValue, isProtected) => isProtected || widens(value, userValue, isProtected);
}
