import { VERSION } from "@earendil-works/pi-coding-agent";
import { isOlder, OLDEST_PI } from "../../../src/common/version.ts";

export const IS_OLDER_PI = isOlder(VERSION, OLDEST_PI);

export const needsNewerPi = (feature: string) => `${feature} needs Pi ${OLDEST_PI} or newer, and this is ${VERSION}.`;
