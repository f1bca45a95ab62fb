import assert from "node:assert/strict";
import { join } from "node:path";
import { before, it } from "node:test";
import { BUILD, button, detailsOf, factsOf, go, link, paramsOf, rowsOf, suite } from "./rig.js";

const ON_SHOW = join(BUILD, "tests/programs/on_show");
const spanOf = (page) => paramsOf(page).get("end") - paramsOf(page).get("start");

async function afterUrlChanges(page, action) {
  await page.waitForURL(/end=/);
  const old = page.url();
  await action();
  await page.waitForURL((url) => url.href !== old);
}

/** That share of the way across the canvas, in the row with that name. */
async function pointIn(page, name, share = 0.5) {
  const row = await page.locator(".row", { hasText: name }).first().boundingBox();
  const canvas = await page.locator("canvas").boundingBox();
  return [canvas.x + share * canvas.width, row.y + row.height - 4];
}

suite("the timeline", (rig) => {
  before(() => rig.record("slow", "--timing", "all", ON_SHOW, "one_slow"));
  const slowestLaunch = async (options) => {
    const page = await rig.view("tables", { result: "slow" }, options);
    await page.locator("tbody tr").first().locator("td:last-child a").click();
    await page.waitForURL(/at=/);
    return page;
  };

  it("leads from a kernel's Max to its slowest launch, with its stack and its call", async () => {
    const page = await slowestLaunch();
    assert.equal(paramsOf(page).get("at"), "16");
    assert.match(
      await detailsOf(page).getByRole("list", { name: "Call stack" }).textContent(),
      /try_launch.*launch_and_wait.*one_slow.*main/,
    );
    await detailsOf(page).getByRole("button", { name: "Its launch" }).click();
    await detailsOf(page).getByRole("button", { name: "Its kernel: work" }).waitFor();
  });

  it("numbers each step, and describes an event on hover", async () => {
    const page = await rig.view("timeline", { result: "slow", find: "step", kind: "step" });
    await page.waitForURL(/at=/);
    assert.equal(await page.getByLabel("Matches").textContent(), "30 matches");
    assert.equal((await factsOf(page)).Number, "1");
    await page.keyboard.press("n");
    await page.waitForURL(/at=1(&|$)/);
    await page.mouse.move(...(await pointIn(page, /steps$/)));
    await page.getByRole("tooltip").filter({ hasText: "Number: 2" }).waitFor();
  });

  it("zooms, and takes the arrow keys", async () => {
    const page = await slowestLaunch({ viewport: { width: 1200, height: 420 } });
    // The view's first range also changes the URL, so wait for the selection itself.
    await detailsOf(page).getByRole("list", { name: "Call stack" }).waitFor();
    await page.keyboard.press("ArrowLeft");
    await page.waitForURL((url) => !/at=16(&|$)/.test(url.href));
    assert.equal(paramsOf(page).get("at"), "15");
    await afterUrlChanges(page, () => page.keyboard.press("Escape"));
    await page.locator("canvas").hover();
    for (const [action, zooms] of [
      [() => page.mouse.wheel(0, -300), true],
      [() => page.keyboard.press("w"), true],
      [() => page.keyboard.press("s"), false],
    ]) {
      const span = spanOf(page);
      await afterUrlChanges(page, action);
      assert.equal(spanOf(page) < span, zooms);
    }
    const start = +paramsOf(page).get("start");
    await afterUrlChanges(page, () => page.keyboard.press("ArrowLeft"));
    assert.ok(paramsOf(page).get("start") < start);
    await page.keyboard.press("ArrowDown");
    await page.waitForURL(/top=/);
  });

  it("keeps the view in the URL, also in an open tab, and Back undoes a jump", async () => {
    const size = { viewport: { width: 1200, height: 420 } };
    const page = await slowestLaunch(size);
    await page.locator(".surface").evaluate((box) => (box.scrollTop = 40));
    await page.waitForURL(/top=40/);
    const [view, facts] = [paramsOf(page), await factsOf(page)];
    const other = await rig.view("timeline", { result: "slow" }, size);
    await other.waitForURL(/end=/);
    await go(other, "timeline", view);
    assert.deepEqual(await factsOf(other), facts);
    await other.waitForFunction(() => document.querySelector(".surface").scrollTop === 40);
    const inView = await page.getByLabel("In view").textContent();
    assert.equal(await other.getByLabel("In view").textContent(), inView);
    await button(page, "Fit all").click();
    await page.waitForURL(/start=0&/);
    await page.goBack();
    await page.getByLabel("In view").filter({ hasText: inView }).waitFor();
  });

  it("counts matches, ignores a trailing space, and leaves no filter after Esc", async () => {
    const page = await rig.view("timeline", { result: "slow" });
    await page.waitForURL(/end=/);
    await page.keyboard.press("/");
    await page.keyboard.type("clenqueuendrange ");
    const count = parseInt(await page.getByLabel("Matches").textContent());
    assert.ok(count >= 30 && count < 40, count); // a few samples may fall in that call too
    await page.keyboard.press("Enter");
    await detailsOf(page)
      .getByRole("heading", { name: /clEnqueueNDRangeKernel/ })
      .waitFor();
    await page.keyboard.press("Escape");
    await page.waitForURL((url) => !url.hash.includes("find="));
    assert.equal(await page.getByRole("searchbox").inputValue(), "");
  });

  it("keeps a range's domain in its link", async () => {
    rig.unpack("format-1-ranges.tar.gz");
    const page = await rig.view("tables", { result: "format-1-ranges", table: "ranges" });
    await link(page, "compute@solver").click();
    await detailsOf(page).getByRole("heading", { name: "range compute@solver" }).waitFor();
    assert.equal(await page.getByLabel("Matches").textContent(), "20 matches");
  });

  it("says what the host did in a gap", async () => {
    rig.record("rests", ON_SHOW, "rests");
    const page = await rig.view("timeline", {
      result: "rests",
      find: "sleep",
      whole: 1,
      kind: "state",
    });
    await page.waitForURL(/at=/);
    await page.mouse.click(...(await pointIn(page, /queue 1\s*device/)));
    const [[state, time, line]] = await rowsOf(page, "span-host");
    assert.equal(state, "sleep");
    assert.match(time, /^~\d{3} ms$/);
    assert.match(line, /^on_show.c:\d+ in rests$/);
    await page
      .locator(".row", { hasText: /main thread\s*state/ })
      .and(page.locator("[aria-expanded=true]"))
      .waitFor();
  });

  it("draws untimed work, and gives a span the report's estimate", async () => {
    rig.unpack("untimed-storm.tar.xz");
    const [kernel] = rig.report("untimed-storm").kernels;
    assert.ok(kernel.timed_calls < kernel.calls / 2);
    const page = await rig.view("tables", { result: "untimed-storm" });
    const [[, time, calls]] = await rowsOf(page, "kernels");
    await link(page, "Timeline").click();
    await page.waitForURL(/end=/);
    await page.keyboard.press("e");
    const row = (await rowsOf(page, "span-work")).filter(([name]) => name === "work");
    assert.deepEqual(
      row.map((cells) => cells.slice(1, 3)),
      [[time, calls]],
    );
    assert.match(time, /^~/);

    // The last wait is all spent on the backlog.
    await go(page, "timeline", {
      result: "untimed-storm",
      find: "clFinish",
      whole: 1,
      kind: "call",
      slowest: 1,
    });
    await page.waitForURL(/at=/);
    await page.keyboard.press("Escape");
    const [, y] = await pointIn(page, /queue 1\s*device/);
    await page.waitForFunction((y) => {
      const canvas = document.querySelector("canvas");
      const { width, top } = canvas.getBoundingClientRect();
      const { data } = canvas.getContext("2d").getImageData(0, y - top, width, 1);
      const alphas = data.filter((_, at) => at % 4 === 3);
      const count = (test) => alphas.filter(test).length / width;
      return count((alpha) => alpha > 0) > 0.3 && count((alpha) => alpha > 0 && alpha < 255) > 0.15;
    }, y);
  });

  it("gives the whole run the host's time that the report has", async () => {
    rig.unpack("cuda/habits.tar.xz", "habits-starves.result");
    const page = await rig.view("timeline", { result: "habits-starves.result" });
    await page.waitForURL(/end=/);
    await page.keyboard.press("e");
    const rows = await rowsOf(page, "span-host");
    assert.equal(rows.find(([state]) => state === "waiting for input")[1], "~1.9 s");
  });

  it("folds helper threads away until one of them is found", async () => {
    rig.unpack("cuda/jobs.tar.xz", "ranks-mpi.result");
    const page = await rig.view("timeline", { result: "ranks-mpi.result" });
    const groups = page.getByRole("button", { name: /other threads/ });
    assert.equal(await groups.first().getAttribute("aria-expanded"), "false");
    await go(page, "timeline", { result: "ranks-mpi.result", find: "polling", kind: "helper" });
    await page.waitForURL(/stacks=\d+\.helpers/);
    await page
      .locator(".row", { hasText: /^thread \d+\s*state/ })
      .first()
      .waitFor();
  });

  it("totals all of 300 queues", async () => {
    rig.record("queues", ON_SHOW, "many_queues");
    const page = await rig.view("timeline", { result: "queues" });
    await page.waitForURL(/end=/);
    await page.keyboard.press("e");
    assert.equal((await rowsOf(page, "span-work")).find(([name]) => name === "work")[2], "300");
  });
});
