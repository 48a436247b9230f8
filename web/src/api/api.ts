import type { Design, DesignNode } from "../design/design";
import { exact } from "../json/plain";
import { asObject, asText, type Json } from "../json/value";
import { request, send } from "./request";
import type * as T from "./types";

/** A design, or the text of a file that should hold one. */
export type Source = Design | string;
export type Command = "deploy" | "undeploy" | "stop" | "start";

const stream = (name: string) => `/streams/${encodeURIComponent(name)}`;
const topicOf = (node: DesignNode) => `/topics/${encodeURIComponent(asText(node.get("topic")))}`;
const serdesOf = (node: DesignNode) => ({
  "key-serde": asText(node.get("key-serde")).toLowerCase() || undefined,
  "value-serde": asText(node.get("value-serde")).toLowerCase() || undefined,
});

export const designOf = (reply: T.Stream | T.Converted): Design => asObject(exact(reply, "design"));

export const api = {
  consoleInfo: (token?: string) => request<T.ConsoleInfo>("GET", "/console", { token }),
  services: () => request<T.Service[]>("GET", "/enrich-services"),
  nodeTypes: () => request<T.NodeType[]>("GET", "/node-types"),
  schemas: () => request<T.DesignSchemas>("GET", "/schemas"),

  topics: () => request<T.Topic[]>("GET", "/topics"),
  /** The newest records of a node's topic, decoded as the node would. */
  newest: (node: DesignNode, n: number) =>
    request<T.TopicRecord[]>("GET", `${topicOf(node)}/records`, {
      query: { n: String(n), ...serdesOf(node) },
    }),
  sendRecord: (node: DesignNode, record: { key?: Json; value: Json }) =>
    request<T.Sent>("POST", `${topicOf(node)}/records`, {
      body: { records: [record], ...serdesOf(node) },
    }),
  loadFile: (node: DesignNode, file: File, key: string, encoding: string) =>
    request<T.Sent>("POST", `${topicOf(node)}/load`, {
      query: { file: file.name, key, encoding, ...serdesOf(node) },
      body: file,
    }),

  convert: (body: Source | File) => request<T.Converted>("POST", "/convert", { body }),
  check: (body: Source, signal?: AbortSignal) => request<T.Report>("POST", "/check", { body, signal }),
  preview: (body: Source, signal?: AbortSignal) => request<T.Preview>("POST", "/preview", { body, signal }),
  test: (body: Source) => request<T.TestResult[]>("POST", "/test", { body }),
  evaluate: (body: { expression: string; kind: string; answer?: Json }) =>
    request<T.Evaluation>("POST", "/evaluate", { body }),

  streams: () => request<T.StreamSummary[]>("GET", "/streams"),
  stream: (name: string) => request<T.Stream>("GET", stream(name)),
  designFile: (name: string) => send("GET", `${stream(name)}/design`),
  /** Saves over the copy with that ETag, or without one as a new stream. */
  save: (name: string, body: Source | File, etag?: string) =>
    request<T.Stream>("PUT", stream(name), { body, headers: etag ? { "If-Match": etag } : { "If-None-Match": "*" } }),
  redeploy: (name: string, body: Design, etag: string) =>
    request<T.Stream>("POST", `${stream(name)}/redeploy`, { body, headers: { "If-Match": etag } }),
  command: (name: string, command: Command) => request<T.Stream>("POST", `${stream(name)}/${command}`),
  remove: (name: string) => send("DELETE", stream(name)),
  history: (name: string) => request<T.Point[]>("GET", `${stream(name)}/history`),
  deadLetters: (name: string) => request<T.TopicRecord[]>("GET", `${stream(name)}/dead-letters`),
  row: (name: string, node: string, key: string) =>
    request<T.Row>("GET", `${stream(name)}/nodes/${encodeURIComponent(node)}/row`, { query: { key } }),
};
