/** The tools that run commands or touch files, and so must pass the guards in Pi's terms. */
export const GUARDED_TOOLS = new Set(["exec_command", "write_stdin", "apply_patch", "view_image", "image_generation"]);
