import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { given, presses, scenario, sees } from "./browser.js";

const { run, markup, go } = given;
const status = (page, name) => page.locator(`.title [data-status=${name}]`).waitFor();

/** The markup is there to read, and has made no element. */
async function showsAsText(page, selector) {
  await sees(page, selector, markup);
  assert.equal(await page.locator("main :is(img, script), dialog :is(img, script)").count(), 0);
}

scenario("a transcript grows while its agent works", `runs/${run}?step=think`, async (page) => {
  await sees(page, ".transcript .pill", "running");
  await showsAsText(page, "h1");
  await showsAsText(page, ".block.prompt");
  await showsAsText(page, ".block.speech");
  await page.locator(".call summary", { hasText: "Bash" }).click();
  writeFileSync(go, "");
  await sees(page, ".call .block", "forty-two");
  await sees(page, ".block.speech", "Finished \\u{202e}");
  await page.locator("[data-step=think][data-status=done]").waitFor();
  await page.getByRole("link", { name: "Timeline" }).click();
  await sees(page, ".bars a", "think");
  await page.getByRole("link", { name: "Cost" }).click();
  await sees(page, ".spender", /think.*240 tokens.*\$/);
  await page.getByRole("link", { name: "Changes" }).click();
  await sees(page, ".stage .file summary", "plan ü.md");
  await showsAsText(page, ".code.added");
});

scenario("a run is rejected, resumed, cancelled and approved", `runs/${run}`, async (page) => {
  await showsAsText(page, ".asked > pre");
  await showsAsText(page, ".asked .file pre");
  await page.getByLabel("Comment").fill("Split the second task");
  await presses(page, "Reject");
  await sees(page, ".callout", "Split the second task");
  await presses(page, "Resume");
  await status(page, "waiting");
  await presses(page, "Cancel");
  await presses(page, "Cancel the run");
  await status(page, "cancelled");
  await presses(page, "Resume");
  await presses(page, "Approve");
  await status(page, "done");
  await showsAsText(page, ".prose");
  assert.equal(await page.locator(".prose a[href^=javascript]").count(), 0);
  await page.getByRole("link", { name: "All runs" }).click();
  await showsAsText(page, ".row");
});
