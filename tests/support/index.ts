export * from "../../src/selftest/inspect.ts";
export * from "../../src/selftest/replies.ts";
export * from "./build.ts";
export * from "./releases.ts";
export * from "./runtimes.ts";
export * from "./sandbox.ts";
export * from "./screen.ts";
export * from "./wait.ts";
