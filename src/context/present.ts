export { isDisplayRecord } from "./projection/present.ts";
