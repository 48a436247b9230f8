import { toPlain } from "../json/plain";
import { parse, stringify } from "../json/text";
import { storedToken, useSignIn } from "./signIn";
import type { Problem, Refusal } from "./types";

export class ApiError extends Error {
  /** 0 when there was no reply. */
  readonly status: number;
  readonly problems: Problem[];

  constructor(status: number, message: string, problems: Problem[] = []) {
    super(message);
    this.status = status;
    this.problems = problems;
  }
}

interface Options {
  query?: Record<string, string | undefined>;
  /** Text and files go as they are, anything else as JSON. */
  body?: object | string;
  headers?: Record<string, string>;
  signal?: AbortSignal;
  token?: string;
}

/** Sends a request to the console and gives the reply's text. Throws an ApiError. */
export async function send(method: string, path: string, options: Options = {}): Promise<string> {
  const { body, signal, token = storedToken() } = options;
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(options.query ?? {})) if (value) query.set(name, value);
  const verbatim = body === undefined || typeof body === "string" || body instanceof Blob;
  const headers = new Headers(options.headers);
  if (token) headers.set("Authorization", `Bearer ${token}`);
  if (body !== undefined) headers.set("Content-Type", verbatim ? "application/octet-stream" : "application/json");

  const url = `/api/kafka-streams${path}${query.size > 0 ? `?${query}` : ""}`;
  const reply = await fetch(url, { method, headers, signal, body: verbatim ? body : stringify(body) }).catch(() => {
    throw new ApiError(0, "The console is not answering.");
  });
  const text = await reply.text();
  if (reply.ok) return text;

  if (reply.status === 401 && token === (options.token ?? storedToken())) useSignIn.setState({ refused: true });
  if (!reply.headers.get("Content-Type")?.includes("json")) {
    throw new ApiError(reply.status, `The console answered ${reply.status} ${reply.statusText}.`);
  }
  const refusal = toPlain(parse(text)) as Refusal;
  throw new ApiError(reply.status, refusal.detail ?? reply.statusText, refusal.problems ?? []);
}

export async function request<Reply>(method: string, path: string, options?: Options): Promise<Reply> {
  return toPlain(parse(await send(method, path, options))) as Reply;
}
