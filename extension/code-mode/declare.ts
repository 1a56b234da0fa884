export { EXEC_TOOL } from "../../src/code-mode/declarations.ts";
