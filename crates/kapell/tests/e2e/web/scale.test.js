import assert from "node:assert/strict";
import { given, scenario, sees } from "./browser.js";

const overlap = (a, b) =>
  a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

scenario("42 services fit the window, apart and legible", "map", async (page) => {
  await page.locator(".canvas g[transform*=scale]").waitFor();
  const extents = (selector) =>
    page
      .locator(selector)
      .evaluateAll((all) => all.map((own) => own.getBoundingClientRect().toJSON()));
  const [boxes, labels, [canvas]] = await Promise.all(
    [".box > rect", ".box .label", ".canvas"].map(extents),
  );
  assert.equal(boxes.length, 42);
  assert((await page.locator(".arrow").count()) > 90);
  boxes.forEach((box, index) => {
    assert(
      box.left > canvas.left &&
        box.right < canvas.right &&
        box.top > canvas.top &&
        box.bottom < canvas.bottom,
    );
    assert(!boxes.slice(0, index).some((other) => overlap(box, other)));
    assert(labels[index].height >= 11 && labels[index].width < box.width);
  });
});

scenario("any graph is laid out with no box on another", "map", async (page) => {
  const layouts = await page.evaluate(async () => {
    const { layOut } = await import("./map/layout.js");
    let seed = 1;
    const below = (most) => (seed = (seed * 48271) % 2147483647) % most;
    return Array.from({ length: 60 }, (_, count) => {
      const sizes = Array.from({ length: count + 1 }, (_, id) => ({
        id: `${id}`,
        width: 40 + below(150),
      }));
      const links = Array.from({ length: below(3 * count + 1) }, () => ({
        from: `${below(count + 1)}`,
        to: `${below(count + 1)}`,
      }));
      const { boxes, arrows, width, height } = layOut(sizes, links, {
        height: 30,
        across: 40,
        down: 16,
      });
      const extents = [...boxes.values()].map((box) => ({
        left: box.x,
        right: box.x + box.width,
        top: box.y - 15,
        bottom: box.y + 15,
      }));
      const lost = links.filter(
        (link) => link.from !== link.to && !/^M[-\d. HCe]+$/.test(arrows.get(link)?.line),
      );
      return { extents, width, height, lost };
    });
  });
  for (const { extents, width, height, lost } of layouts) {
    assert.deepEqual(lost, []);
    extents.forEach((box, index) => {
      assert(box.left >= 0 && box.top > -0.01 && box.right <= width && box.bottom < height + 0.01);
      assert(!extents.slice(0, index).some((other) => overlap(box, other)));
    });
  }
});

scenario("the one failure in 1,000 steps is in sight", `runs/${given.run}`, async (page) => {
  await sees(page, ".tally", "999 done");
  assert.equal(await page.locator(".squares a").count(), 1000);
  const card = page.locator(".step[data-step='all[730]']");
  assert((await card.boundingBox()).y < page.viewportSize().height - 40);
  await card.click();
  await sees(page, ".transcript .callout", "exit status 1");
  await page.getByRole("link", { name: "Timeline" }).click();
  await sees(page, ".bars [aria-current]", "all[730]");
  assert((await page.locator(".bars a").count()) < 100);
  await page.locator(".overview .track").click({ position: { x: 0, y: 20 } });
  await sees(page, ".bars a", "all[0]");
});
