// Headless Chromium on the page that KAPELL_URL names. A test fails if the page throws, breaks its
// security policy, or asks for anything that is not under that address.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, test } from "node:test";
import { chromium } from "playwright-core";

export const url = process.env.KAPELL_URL;
/** What the Rust side has set up. */
export const given = JSON.parse(process.env.KAPELL_GIVEN);

const executablePath = ["chromium", "chromium-browser", "google-chrome"]
  .flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)))
  .find(existsSync);
assert(executablePath, "install Chromium, and put it on PATH");
const args = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];
const browser = await chromium.launch({ executablePath, args });
after(() => browser.close());

export function scenario(name, place, steps, options = {}) {
  test(name, async () => {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, ...options });
    // The limit only ends a test that would hang.
    page.setDefaultTimeout(90_000);
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("console", (message) => {
      const isRefusal = message.text().startsWith("Failed to load resource");
      if (message.type() === "error" && !isRefusal) faults.push(message.text());
    });
    await page.route(
      (address) => !address.href.startsWith(url),
      (route) => {
        faults.push(`it asked for ${route.request().url()}`);
        return route.abort();
      },
    );
    await page.goto(`${url}#/${place}`);
    try {
      await steps(page);
    } finally {
      await page.close();
      assert.deepEqual(faults, []);
    }
  });
}

export const sees = (page, selector, text) =>
  page.locator(selector, { hasText: text }).first().waitFor();

export const presses = (page, name) => page.getByRole("button", { name, exact: true }).click();
