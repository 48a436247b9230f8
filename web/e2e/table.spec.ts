import { expect } from "@playwright/test";
import { button, card, drawer, expectState, field, region, row } from "./console";
import { test } from "./fixtures";

test("the metric stream gets a new key, and a new row turns its misses into hits", async ({ page }) => {
  await page.goto("/");
  const metrics = row(page, "telecom-metrics");
  await button(metrics, "Undeploy").click();
  await expect(metrics).toContainText("UNDEPLOYED");
  await metrics.getByRole("link", { name: "Edit" }).click();

  await card(page, "enrich").click();
  await expect(region(page, "Look-ups")).toContainText("50% hit");
  await expect(region(page, "Look-ups")).toContainText("'KC-9'");
  await expect(field(page, "Event map")).toHaveAttribute("placeholder", "tags");
  await expect(field(page, "Event partition key")).toBeHidden();
  await drawer(page).getByText("Partitioned", { exact: true }).click();
  await expect(field(page, "Event partition key")).toBeVisible();
  await drawer(page).getByText("Replicated", { exact: true }).click();

  await field(page, "Event key").fill("properties[dataSource]");
  await expect(region(page, "Look-ups")).toContainText("hit: 0 of 2");
  await button(page, "Save").click();
  await expect(page.getByText("Unsaved")).toBeHidden();
  await page.getByRole("link", { name: "telecom-metrics" }).click();
  await button(region(page, "State"), "Deploy").click();
  await expectState(page, "RUNNING");

  const hits = page
    .getByRole("row", { name: /^enrich/ })
    .getByRole("cell")
    .nth(3);
  await page.getByRole("tab", { name: "Report" }).click();
  const dataSource = await region(page, "Latest missed keys of enrich").getByRole("code").first().innerText();
  await expect(hits).toHaveText("0");

  await page.getByRole("tab", { name: "Tables" }).click();
  await page.getByLabel("Key of the row").fill(dataSource);
  await page.getByLabel("Entries").fill('{"collector": 9007199254740993}');
  await button(page, "Add row").click();
  await expect(page.getByText("The row is sent.")).toBeVisible();

  await page.getByRole("tab", { name: "Report" }).click();
  await expect(hits).toHaveText(/^[1-9]/);
  await expect(page.getByRole("figure", { name: "Hit rate" })).toContainText(/[1-9][\d.]*%/);
  await expect(page.getByRole("figure").locator("canvas")).toHaveCount(3);
  await page.getByRole("tab", { name: "Data" }).click();
  await expect(page.getByRole("tabpanel")).toContainText('"collector":9007199254740993');
});

test("the rows of a CSV can be looked up", async ({ page }) => {
  await page.goto("/streams/telecom-events/tables");
  await expectState(page, "RUNNING");
  const buffer = Buffer.from("device;site\r\nKC-77;Halifax\r\nKC-78;Moncton\r\n");
  await page.locator("input[type=file]").setInputFiles({ name: "sites.csv", mimeType: "text/csv", buffer });
  await page.getByLabel("Key column").fill("host");
  await button(page, "Upload rows").click();
  await expect(region(page, "Upload a CSV").getByRole("alert")).toContainText("host");
  await page.getByLabel("Key column").fill("device");
  await button(page, "Upload rows").click();
  await expect(page.getByText("Sent 2 rows.")).toBeVisible();

  await page.getByLabel("Key to look up").fill("KC-78");
  await expect(async () => {
    await button(page, "Look up").click();
    await expect(region(page, "Look up a key")).toContainText('"site": "Moncton"', { timeout: 1000 });
  }).toPass();
});
