export { Client } from "./client.js";
export { Overlay } from "./overlay.js";
export { AgentfsError } from "./transport.js";
export type * from "./types.js";
