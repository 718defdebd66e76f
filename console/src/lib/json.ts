// Reads JSON as text. `JSON.parse` would round large numbers and reorder keys that look like integers.

/** Where each displayed line starts in `text`, and how far it is indented. Lines are cut out only when shown. */
export interface Lines {
  text: string;
  starts: number[];
  depths: number[];
  pretty: boolean;
}

const LONGEST_LINE = 2000;
const STRING = String.raw`"(?:[^"\\]|\\.)*"`;
const TOKEN = new RegExp(String.raw`${STRING}|[{}[\],:]|[^\s{}[\],:"]+|"`, "g");

export function isJson(text: string) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** One line for each member. `text` must be JSON. */
export function prettyLines(text: string): Lines {
  const lines: Lines = { text, starts: [], depths: [], pretty: true };
  let [depth, breaks, opened] = [0, true, false];
  const start = (at: number) => {
    lines.starts.push(at);
    lines.depths.push(depth);
  };
  for (let at = 0; at < text.length; at++) {
    const c = text[at]!;
    if (c <= " ") continue;
    const closes = c === "}" || c === "]";
    if (closes) depth--;
    if (closes ? !opened : breaks) start(at);
    opened = c === "{" || c === "[";
    breaks = opened || c === ",";
    if (opened) depth++;
    if (c === '"') for (at++; text[at] !== '"'; at++) if (text[at] === "\\") at++;
  }
  return lines;
}

/** The text as it is, with long lines cut into pieces. */
export function rawLines(text: string, width: number): Lines {
  const starts = [0];
  for (let at = 0, column = 0; at < text.length - 1; at++) {
    const splitsCharacter = (text.charCodeAt(at) & 0xfc00) === 0xd800;
    if (text[at] === "\n" || (++column >= width && !splitsCharacter)) {
      starts.push(at + 1);
      column = 0;
    }
  }
  return { text, starts, depths: [], pretty: false };
}

export interface Piece {
  kind: "key" | "string" | "number" | "word" | "plain";
  text: string;
}

export function pieces({ text, starts, depths, pretty }: Lines, index: number): Piece[] {
  const line = text.slice(starts[index], starts[index + 1]);
  if (!pretty) return [{ kind: "plain", text: line.replace(/\r?\n$/, "") }];
  const indent: Piece = { kind: "plain", text: "  ".repeat(Math.min(depths[index] ?? 0, 64)) };
  if (line.length > LONGEST_LINE) {
    const rest = `… ${line.length - LONGEST_LINE} more characters under Raw`;
    return [indent, { kind: "string", text: line.slice(0, LONGEST_LINE) }, { kind: "word", text: rest }];
  }
  const tokens = line.match(TOKEN) ?? [];
  const kind = (token: string, next?: string) => {
    if (token.startsWith('"')) return next === ":" ? "key" : "string";
    return /^[-\d]/.test(token) ? "number" : /^[a-z]/.test(token) ? "word" : "plain";
  };
  return [
    indent,
    ...tokens.map((token, at): Piece => ({ kind: kind(token, tokens[at + 1]), text: token === ":" ? ": " : token })),
  ];
}

export function joinPath(parent: string, key: string) {
  if (!/^[\p{L}\p{N}_\-@#$:]+$/u.test(key)) return `${parent}["${key.replace(/[\\"]/g, "\\$&")}"]`;
  if (parent) return `${parent}.${key}`;
  return ["_body", "_request", "_event"].includes(key) ? `_body.${key}` : key;
}

export interface Leaf {
  path: string;
  /** The value as JSON text. */
  json: string;
}

/** The first `most` single values of a JSON text, each with the path that a rule would use. */
export function leaves(text: string, most: number): Leaf[] {
  const found: Leaf[] = [];
  const open: { path: string; isList: boolean; index: number; key?: string }[] = [];
  for (const [token] of text.matchAll(TOKEN)) {
    const parent = open.at(-1);
    if (found.length >= most) break;
    if (token === ":") continue;
    if (token === "}" || token === "]") open.pop();
    else if (parent && token === ",") Object.assign(parent, { index: parent.index + 1, key: undefined });
    else if (parent && !parent.isList && parent.key === undefined) parent.key = JSON.parse(token) as string;
    else {
      const path = parent ? joinPath(parent.path, parent.key ?? String(parent.index)) : "";
      if (token === "{" || token === "[") open.push({ path, isList: token === "[", index: 0 });
      else found.push({ path: path || "_body", json: token });
    }
  }
  return found;
}
