import { expect, type Locator, type Page } from "@playwright/test";

export const button = (within: Page | Locator, name: string) => within.getByRole("button", { name, exact: true });
export const region = (within: Page | Locator, name: string) => within.getByRole("region", { name, exact: true });
export const drawer = (page: Page) => page.getByRole("complementary", { name: "Node settings" });
export const field = (page: Page, name: string) => drawer(page).getByLabel(name, { exact: true }).first();
export const card = (page: Page, id: string) => page.getByTestId(`rf__node-${id}`);
export const wire = (page: Page, name: string) => page.getByLabel(`Wire from ${name}`, { exact: true });
export const row = (page: Page, name: string) =>
  page.getByRole("row").filter({ has: page.getByRole("link", { name, exact: true }) });

export async function expectState(page: Page, state: string) {
  await expect(page.getByRole("banner").getByText(state, { exact: true })).toBeVisible();
}

export async function choose(page: Page, name: string, option: string) {
  await field(page, name).click();
  await page.getByRole("option", { name: option, exact: true }).click();
}

/** Adds a node from the palette, after the open one, and names it. */
export async function addNode(page: Page, title: string, id: string) {
  await button(page.getByRole("navigation", { name: "Palette" }), title).click();
  await field(page, "Id").fill(id);
  await field(page, "Id").press("Enter");
  await expect(card(page, id)).toBeVisible();
}

export async function drawWire(page: Page, from: string, to: string, port: "from" | "table") {
  await card(page, from).locator(".source").hover();
  await page.mouse.down();
  const target = card(page, to).locator(`[data-handleid=${port}]`);
  await target.hover({ force: true, position: { x: 2, y: 2 } });
  await target.hover({ force: true });
  await page.mouse.up();
}

export async function upload(page: Page, name: string, content: string) {
  const chooser = page.waitForEvent("filechooser");
  await button(page, "Upload").click();
  await (await chooser).setFiles({ name, mimeType: "text/plain", buffer: Buffer.from(content) });
}

/** A source, the mock service and a sink, on topics named after the stream. */
export const askingDesign = (name: string, service = "triage") => `
version: 1
name: ${name}
nodes:
  - {id: in, type: source, topic: ${name}-in, samples: [{value: {description: heap overflow}}]}
  - {id: ask, type: enrich-service, from: in, service: ${service}, answer-field: decision}
  - {id: out, type: sink, from: ask, topic: ${name}-out}
`;
