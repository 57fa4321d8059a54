import { randomBytes } from "node:crypto";

export const ADMIN_KEY = "FAIRLEAD_ADMIN_KEY";

export function newKey(): string {
  return `fl_${randomBytes(24).toString("hex")}`;
}
