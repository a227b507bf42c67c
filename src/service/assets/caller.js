// What the person at the console may see. The service decides; this only hides what it would refuse.
import { read } from "./api.js";

/** @returns {import("./types.js").Caller | undefined} */
export const caller = () => read("/v1/me", { version: "of this session" }).value;

/** @param {string[]} roles */
export const may = (...roles) => roles.some((role) => caller()?.roles.includes(role));
