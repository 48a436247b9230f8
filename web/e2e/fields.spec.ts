import { expect, type Page } from "@playwright/test";
import {
  addNode,
  addTag,
  askingDesign,
  button,
  card,
  choose,
  dialog,
  drawer,
  field,
  openNode,
  region,
  taggingDesign,
} from "./console";
import { api, test } from "./fixtures";
import { inspect } from "./inspect";

async function complete(page: Page, name: string, typed: string, option: RegExp) {
  // Completions come from the preview, which waits for a pause in the editing.
  await expect(region(page, "Preview").locator("[aria-busy=false]")).toBeVisible();
  await field(page, name).pressSequentially(typed);
  await page.getByRole("option", { name: option }).first().click();
}

test("every field that a node declares has a control", async ({ page, request, save }) => {
  const kinds: { type: string; schema: { properties: Record<string, { title: string; "x-when"?: object }> } }[] =
    await (await request.get(`${api}/node-types`)).json();
  const conditions = (kind: (typeof kinds)[number]) =>
    Object.values(kind.schema.properties).map((each) => each["x-when"]);
  const nodes = kinds.map((kind) => Object.assign({ id: kind.type, type: kind.type }, ...conditions(kind)));
  await save("everything", JSON.stringify({ version: 1, name: "everything", nodes }));
  await page.goto("/streams/everything/edit");
  for (const { type, schema } of kinds) {
    await card(page, type).press("Enter");
    await expect(field(page, "Id")).toHaveValue(type);
    const labels = await drawer(page).locator(".mantine-InputWrapper-label").allInnerTexts();
    const titles = Object.values(schema.properties).map(({ title }) => title);
    expect(labels.map((label) => label.replace(/\s*\*$/, ""))).toEqual(expect.arrayContaining(titles));
  }
});

test("a map sets and removes fields and headers, with the new functions completed", async ({ page, save }) => {
  await save("reshape", askingDesign("reshape"));
  await openNode(page, "reshape", "in");
  await addNode(page, "Map", "shape");
  await button(page, "Add a path").click();
  await field(page, "Set fields: path 1").fill("meta.hash");
  await complete(page, "Set fields: value 1", "sha2", /^sha256/);
  await page.keyboard.type("(value.description).truncate(4)");
  await button(page, "Add a header").click();
  await field(page, "Set headers: header 1").fill("origin");
  await field(page, "Set headers: value 1").fill("topic");
  await addTag(page, "Remove fields", "description");
  await expect(region(page, "After")).toContainText(/header origin reshape-in.*"hash": "[0-9a-f]{4}"/);
  await expect(region(page, "After")).not.toContainText("description");
});

test("a field that is left at once opens no completions", async ({ page, save }) => {
  await save("hasty", askingDesign("hasty"));
  await page.clock.install();
  await openNode(page, "hasty", "ask");
  await complete(page, "Only when", "time", /^timestamp/);
  await page.clock.pauseAt(Date.now() + 10_000);
  await field(page, "Request").fill("valu");
  await field(page, "Request").blur();
  await page.clock.runFor(2000);
  expect(await page.locator(".cm-tooltip-autocomplete").count()).toBe(0);
});

test("each element is asked for in batches, with item and requests completed", async ({ page, save }) => {
  const lines = "{lines: [{sku: a-1, paid: true}, {sku: b-2, paid: false}]}";
  await save("lines", askingDesign("lines").replace("{description: heap overflow}", lines));
  await openNode(page, "lines", "ask");
  await field(page, "Simulated answer").fill('"fine"');
  await field(page, "For each element of").fill("lines");
  await complete(page, "Only when", "item.p", /^paid/);
  await complete(page, "Request", "item.s", /^sku/);
  await button(page, "Add a header").click();
  await field(page, "Headers: header 1").fill("X-Tenant");
  await field(page, "Headers: value 1").fill("item.sku");
  await field(page, "Batch size").fill("10");
  await complete(page, "Batch request", "requ", /^requests/);

  await expect(region(page, "Elements").getByRole("listitem")).toContainText([/enriched.*"a-1"/, "skipped"]);
  await expect(region(page, "After").getByRole("insertion")).toHaveText(['"decision": "fine"']);
  await expect(drawer(page).locator(".cm-lintRange-error")).toHaveCount(0);
  await inspect(page, "elements");
  await field(page, "Only when").fill("item.paid && requests");
  await expect(drawer(page).locator(".cm-lintRange-error")).toHaveText("requests");
});

test("the preview shows which version of a row an event gets", async ({ page, save }) => {
  const version = (time: string, rate: number) => `{value: {key: k1, time: "${time}", data: {rate: ${rate}}}}`;
  const design = taggingDesign("timed")
    .replace("timed-rows}", `timed-rows, samples: [${version("2026-01-01", 1)}, ${version("2026-01-03", 2)}]}`)
    .replace("{id: k1}", '{id: k1, at: "2026-01-02"}');
  await save("timed", design);
  await openNode(page, "timed", "tag");
  await expect(region(page, "After")).toContainText('"rate": 2');
  await field(page, "Event's time").fill("value.at");
  await field(page, "Row's time").fill("time");
  await expect(region(page, "After")).toContainText('"rate": 1');
  await expect(region(page, "Look-ups").getByRole("listitem")).toContainText([
    /too late.*2026-01-03/,
    /holds.*2026-01-01/,
  ]);
  await inspect(page, "versions");
});

test("a Debezium table offers its columns, and parameters reach its topic", async ({ page, save, send }) => {
  await send("dev.customers", "{}");
  const change = "{key: {id: k1}, value: {before: null, after: {id: k1, tier: gold}, op: c}}";
  await save("captured", taggingDesign("captured").replace("captured-rows}", `captured-rows, samples: [${change}]}`));
  await openNode(page, "captured", "rows");
  await drawer(page).getByText("debezium", { exact: true }).click();
  await button(page, "Properties").click();
  await button(page, "Add a parameter").click();
  await dialog(page, "Stream properties").getByLabel("Parameters: parameter 1").first().fill("env");
  await page.getByLabel("Parameters: value 1").fill("dev");
  await button(page, "Done").click();
  // biome-ignore lint/suspicious/noTemplateCurlyInString: a design's parameter
  await field(page, "Topic").fill("${env}.customers");
  await expect(drawer(page)).toContainText(/\d partition/);

  await card(page, "tag").click();
  await choose(page, "Data key", "id");
  await expect(region(page, "After")).toContainText('"tier": "gold"');
});
