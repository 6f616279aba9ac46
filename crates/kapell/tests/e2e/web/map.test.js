import assert from "node:assert/strict";
import { presses, scenario, sees } from "./browser.js";

const TICKET = "Users get 401 after the auth refactor";

scenario("an empty workspace says what to do", "runs", async (page) => {
  await sees(page, ".empty", "No runs yet");
  await page.getByRole("link", { name: "Webhooks" }).click();
  await sees(page, ".empty", "Webhooks are off");
  await page.evaluate(() => (location.hash = "#/runs/0000"));
  await sees(page, "[role=alert]", "there is no run 0000");
});

scenario("the map leads from a service to a contract and its line", "map", async (page) => {
  await page.locator("[data-service=gateway]").click();
  const names = await page.locator(".box .label").allTextContents();
  assert.deepEqual(names, ["auth", "gateway", "notifications", "orders", "payments"]);
  await page.locator(".panel .entry", { hasText: "auth" }).click();
  await page.locator(".panel .entry", { hasText: "POST /login" }).click();
  await sees(page, ".panel", "Provided by auth");
  await page.locator(".place", { hasText: "gateway/src/server.js" }).click();
  await sees(page, "dialog .marked", "/login");
  await page.keyboard.press("Escape");
  await page.goBack();
  await sees(page, ".panel h2", "gateway → auth");
});

scenario("a ticket lights its owners up, and can be triaged by keyboard", "map", async (page) => {
  await page.locator(".box").first().waitFor();
  await page.keyboard.press("/");
  await page.keyboard.type(TICKET);
  await page.locator(".box.first[data-service=auth]").waitFor();
  await page.locator("[data-service=payments]:not(.owner)").waitFor();
  await sees(page, ".candidate", "auth");
  await page.keyboard.press("Control+Enter");
  await sees(page, ".prose blockquote", TICKET);
  await sees(page, ".prose figure", "gateway");
  await page.locator(".cite", { hasText: "require-user.js:8" }).first().click();
  await sees(page, "dialog .marked", "claims.user_id");
  await presses(page, "Close");
  await page.locator("dialog").waitFor({ state: "detached" });

  await page.keyboard.type("gr");
  await sees(page, ".row", TICKET);
  await page.keyboard.press("j");
  await page.keyboard.press("Enter");
  await sees(page, "h1", TICKET);
  await page.keyboard.press("1");
  await sees(page, ".step", "route");
});

scenario("arrow keys move over the map", "map", async (page) => {
  await page.locator("[data-service=orders]").focus();
  await page.keyboard.press("ArrowRight");
  await page.keyboard.press("Enter");
  await sees(page, ".panel h2", "payments");
  await page.keyboard.press("Escape");
  await sees(page, ".tiles", "5services");
  await page.keyboard.press("?");
  await sees(page, "dialog", "Keyboard shortcuts");
});

scenario(
  "the theme follows the system until it is switched",
  "map",
  async (page) => {
    const isDark = () =>
      page.evaluate(() => getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 50);
    await page.locator(".box").first().waitFor();
    assert(await isDark());
    await page.keyboard.press("t");
    await page.reload();
    await page.locator(".box").first().waitFor();
    assert(!(await isDark()));
  },
  { colorScheme: "dark" },
);

scenario("a server that has gone is reported, and its return noticed", "runs", async (page) => {
  await page.locator(".row").waitFor();
  await page.route("**/api/**", (route) => route.abort());
  await sees(page, ".offline", "does not answer");
  assert.equal(await page.locator(".row").count(), 1);
  await page.unroute("**/api/**");
  await page.locator(".offline").waitFor({ state: "hidden" });
});
