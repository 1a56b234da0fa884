export { CONTEXT_REPLACED } from "../../src/context/events.ts";
