// Calls to the server, and hooks that keep their answers.
import { useCallback, useEffect, useState } from "preact/hooks";
import { parseJson } from "./json.ts";
import type { Problem } from "./types.ts";

const TOKEN = "stageline.token";

export class ApiError extends Error {
  constructor(message: string, readonly status = 0, readonly problems: Problem[] = []) {
    super(message);
  }
}

export function keepToken(token: string) {
  localStorage.setItem(TOKEN, token);
}

export function pipelineUrl(name: string, rest = ""): string {
  return `pipelines/${encodeURIComponent(name)}${rest}`;
}

export function fileUrl(path: string): string {
  return `files/${encodeURIComponent(path)}`;
}

/** A string body is JSON already. */
export async function request(method: string, url: string, body?: unknown, signal?: AbortSignal): Promise<Response> {
  const response = await fetch(`api/${url}`, {
    method,
    signal,
    headers: { authorization: `Bearer ${localStorage.getItem(TOKEN) ?? ""}`, "content-type": "application/json" },
    body: body === undefined || typeof body === "string" ? body : JSON.stringify(body),
  }).catch(() => {
    throw new ApiError("The server cannot be reached.");
  });
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  throw new ApiError(answer.error?.msg ?? answer.error ?? response.statusText, response.status, answer.problems);
}

export async function call<T>(method: string, url: string, body?: unknown, signal?: AbortSignal): Promise<T> {
  const response = await request(method, url, body, signal);
  const text = await response.text();
  return response.headers.get("content-type")?.includes("json") && text ? parseJson<T>(text) : text as T;
}

export interface Loaded<T> {
  data?: T;
  error?: ApiError;
  reload(): void;
}

/** What a URL gives, asked for again `every` so many milliseconds while the page is in view. */
export function useGet<T>(url: string | null, every?: number): Loaded<T> {
  const [state, setState] = useState<{ url?: string; data?: T; error?: ApiError }>({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    if (url === null) return;
    let wanted = true, timer: ReturnType<typeof setTimeout>;
    const ask = async (first: boolean) => {
      try {
        if (first || !document.hidden) {
          const data = await call<T>("GET", url);
          if (wanted) setState({ url, data });
        }
      } catch (error) {
        if (wanted) setState((old) => ({ ...(old.url === url && old), url, error: error as ApiError }));
      }
      if (wanted && every) timer = setTimeout(() => ask(false), every);
    };
    ask(true);
    return () => (wanted = false, clearTimeout(timer));
  }, [url, every, round]);
  return { ...(state.url === url && state), reload: useCallback(() => setRound((count) => count + 1), []) };
}
