export interface CurlRequest {
  method: string;
  url: string;
  headers: Record<string, string>;
  body?: string | null;
  body_base64?: string | null;
}

// curl sets these itself.
const HOP_HEADERS = ["host", "content-length", "connection", "transfer-encoding", "accept-encoding", "expect"];

const quote = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;

function base64(text: string) {
  return btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(""));
}

/** A shell command that sends the same bytes. Everything in it came from a stranger, so everything is quoted. */
export function curl({ method, url, headers, body, body_base64 }: CurlRequest) {
  // A terminal acts on control characters when they are pasted, even inside quotes.
  const encoded = body_base64 ?? (body && /[^\P{Cc}\n]/u.test(body) ? base64(body) : null);
  const lines = [
    `curl --globoff -X ${quote(method)} ${quote(url)}`,
    ...Object.entries(headers)
      .filter(([name]) => !HOP_HEADERS.includes(name.toLowerCase()))
      .map(([name, value]) => `-H ${quote(`${name}: ${value}`.replace(/\p{Cc}/gu, " "))}`),
    ...(encoded ? ["--data-binary @-"] : body ? [`--data-raw ${quote(body)}`] : []),
  ];
  return (encoded ? `printf %s ${quote(encoded)} | base64 -d | ` : "") + lines.join(" \\\n  ");
}
