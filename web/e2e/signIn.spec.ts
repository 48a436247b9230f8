import { expect } from "@playwright/test";
import { button, row } from "./console";
import { test } from "./fixtures";
import { startPlayground } from "./playground";

test("a console with a token asks for it, and says when it is gone", async ({ page }) => {
  const guarded = await startPlayground({ "console.token-env": "CONSOLE_TOKEN" }, { CONSOLE_TOKEN: "open-sesame" });
  try {
    await page.goto(guarded.url);
    const token = page.getByLabel("Token", { exact: true });
    await token.fill("guess");
    await token.press("Enter");
    await expect(page.getByText("That is not this console's token.")).toBeVisible();
    await token.fill("open-sesame");
    await token.press("Enter");
    await expect(row(page, "telecom-metrics")).toBeVisible();

    await page.reload();
    await button(page, "Sign out").click();
    await token.fill("open-sesame");
    await token.press("Enter");
    await expect(row(page, "telecom-metrics")).toBeVisible();
  } finally {
    await guarded.stop();
  }
  await expect(page.getByText("The console is not answering.")).toBeVisible();
  await expect(row(page, "telecom-metrics")).toBeVisible();
});
