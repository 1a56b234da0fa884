import { version } from "../../package.json";

export const VERSION: string = version;
export const OLDEST_PI = "0.99.1";
