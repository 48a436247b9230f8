import { test as base, expect } from "@playwright/test";
import { startMockService } from "./mockService";
import { startPlayground } from "./playground";

interface Shared {
  mock: Awaited<ReturnType<typeof startMockService>>;
  playground: Awaited<ReturnType<typeof startPlayground>>;
}

interface Own {
  /** Sends values, given as JSON text, to a topic. */
  send: (topic: string, ...values: string[]) => Promise<void>;
  /** Saves a design, given as YAML, through the API. */
  save: (name: string, yaml: string) => Promise<void>;
}

/** Tests share one playground, which declares the mock as `triage`. Any of them fails on an error in the page. */
export const test = base.extend<Own, Shared>({
  mock: [
    // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
    async ({}, use) => {
      const mock = await startMockService();
      await use(mock);
      mock.stop();
    },
    { scope: "worker" },
  ],
  playground: [
    async ({ mock }, use) => {
      const playground = await startPlayground({
        "services.triage.kind": "http-json",
        "services.triage.base-url": mock.url,
        "services.triage.answer-example": '{"severity": "high", "confidence": 0.8}',
      });
      await use(playground);
      await playground.stop();
    },
    { scope: "worker", timeout: 90_000 },
  ],
  baseURL: ({ playground }, use) => use(playground.url),
  page: async ({ page }, use) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
    await use(page);
    expect(faults).toEqual([]);
  },
  send: ({ request }, use) =>
    use(async (topic, ...values) => {
      const data = Buffer.from(`{"records":[${values.map((value) => `{"value":${value}}`).join()}]}`);
      const headers = { "Content-Type": "application/json" };
      await expect(await request.post(`/api/kafka-streams/topics/${topic}/records`, { data, headers })).toBeOK();
    }),
  save: ({ request }, use) =>
    use(async (name, yaml) => {
      await expect(await request.put(`/api/kafka-streams/streams/${name}`, { data: yaml })).toBeOK();
    }),
});
