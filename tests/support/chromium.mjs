import { chromium } from "playwright-core";
import { onPath } from "./process.mjs";

/** The system's Chromium, or the one that CHROMIUM names. */
export function launchChromium() {
  const executablePath = process.env.CHROMIUM ?? onPath("chromium", "chromium-browser", "google-chrome")[0];
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
