// A config being edited. It is YAML text throughout: an edit changes one place in the document, so comments, key order,
// every digit and every setting that the console knows nothing about stay as they were.

import {
  isAlias,
  isCollection,
  isMap,
  isNode,
  isScalar,
  isSeq,
  parseDocument,
  Scalar,
  YAMLMap,
  YAMLSeq,
  type Document,
  type ScalarTag,
  type Tags,
} from "yaml";

/** A number, as it was written. */
export class Num {
  constructor(readonly text: string) {}
  toString() {
    return this.text;
  }
}

export type Value = string | boolean | null | Num | Value[] | { [key: string]: Value | undefined };
export type Path = readonly (string | number)[];

const exactNumber: ScalarTag = {
  tag: "tag:yaml.org,2002:float",
  default: true,
  test: /^(?:[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][-+]?\d+)?|0x[\da-fA-F]+|0o[0-7]+)$/,
  identify: (value) => value instanceof Num,
  resolve: (text) => new Num(text),
  stringify: ({ value }) => (value as Num).text,
};

const customTags = (tags: Tags) => [
  exactNumber,
  ...tags.filter((tag) => typeof tag === "string" || !/:(int|float)$/.test(tag.tag)),
];

// `compat` quotes `no` and `on`, which some readers take for booleans.
const parse = (text: string): Document =>
  parseDocument(text, { customTags, stringKeys: true, merge: true, compat: "yaml-1.1" });

/** Many settings take one item without the brackets. */
export const asList = (value: Value | undefined): Value[] =>
  Array.isArray(value) ? value : value == null ? [] : [value];

export const isRecord = (value: Value | undefined): value is Record<string, Value | undefined> =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Num);

function plain(value: unknown): Value {
  if (value instanceof Map) return Object.fromEntries([...value].map(([key, member]) => [String(key), plain(member)]));
  return Array.isArray(value) ? value.map(plain) : (value as Value);
}

export class Draft {
  /** Why the text is not YAML. */
  readonly error?: { line?: number; message: string };
  private readonly root: Value = null;

  /** An edit hands on its document, since parsing is most of what a keystroke would cost. */
  constructor(
    readonly text: string,
    private readonly document = parse(text),
  ) {
    const [first] = this.document.errors;
    try {
      if (first) this.error = { line: first.linePos?.[0].line, message: first.message.split(" at line ")[0]! };
      else this.root = plain(this.document.toJS({ mapAsMap: true }));
    } catch (error) {
      this.error = { message: (error as Error).message };
    }
  }

  get(path: Path): Value | undefined {
    return path.reduce<Value | undefined>((value, step) => {
      if (typeof step === "number") return asList(value)[step];
      return isRecord(value) && Object.hasOwn(value, step) ? value[step] : undefined;
    }, this.root);
  }

  /** A single value as text, and anything else as the empty string. */
  string(path: Path) {
    const value = this.get(path);
    return value == null || Array.isArray(value) || isRecord(value) ? "" : value.toString();
  }

  list(path: Path) {
    return asList(this.get(path));
  }

  /** In the order written, which an object does not keep for keys that look like integers. */
  keys(path: Path): string[] {
    const value = this.get(path);
    const keys = isRecord(value) ? Object.keys(value) : [];
    const node = this.document.getIn(path);
    const written = isMap(node) ? node.items.map(({ key }) => keyText(key)) : [];
    return keys.sort((a, b) => written.indexOf(a) - written.indexOf(b));
  }

  /** `undefined` removes. Missing parents are made. */
  set(path: Path, value: Value | undefined): Draft {
    if (value === undefined && this.get(path) === undefined) return this;
    return this.edit(path, (parent, step, document) => {
      if (value === undefined) return void parent.delete(step);
      const node = document.createNode(value, { aliasDuplicateObjects: false });
      const old: unknown = parent.get(step, true);
      if (isNode(old)) Object.assign(node, { comment: old.comment, commentBefore: old.commentBefore });
      if (isCollection(node)) {
        node.flow = node.items.every((item) => isScalar(isMap(node) ? (item as { value: unknown }).value : item));
        if (!node.flow) parent.flow = false;
      }
      parent.set(step, node);
    });
  }

  /** Like `set`, and a parent that is left empty goes too. */
  setOrDrop(path: Path, value: Value | undefined): Draft {
    const [next, parent] = [this.set(path, value), path.slice(0, -1)];
    const left = next.get(parent);
    return typeof left === "object" && left && Object.keys(left).length === 0 ? next.set(parent, undefined) : next;
  }

  push(path: Path, value: Value) {
    return this.set([...path, this.list(path).length], value);
  }

  /** Changes a key and keeps its place. */
  rename(path: Path, name: string): Draft {
    return this.edit(path, (parent, step) => {
      const pair = isMap(parent) && parent.items.find(({ key }) => keyText(key) === step);
      if (pair) pair.key = new Scalar(name);
    });
  }

  private edit(path: Path, change: (parent: YAMLMap | YAMLSeq, step: string | number, document: Document) => void) {
    const document = this.document.clone();
    const container = (found: unknown, step: string | number): YAMLMap | YAMLSeq => {
      // An alias is copied, so that the edit does not reach the other places that share it.
      const node: unknown = isAlias(found)
        ? Object.assign(found.resolve(document)!.clone(), { anchor: undefined })
        : found;
      if (typeof step === "string") return isMap(node) && node.items.length ? node : new YAMLMap(document.schema);
      if (isSeq(node) && node.items.length) return node;
      const list = new YAMLSeq(document.schema);
      if (node && !isSeq(node) && !(isScalar(node) && node.value === null)) list.add(node);
      return list;
    };
    let parent = (document.contents = container(document.contents, path[0]!));
    for (const [at, step] of path.slice(0, -1).entries()) {
      const child = container(parent.get(step, true), path[at + 1]!);
      if (!child.flow) parent.flow = false;
      parent.set(step, child);
      parent = child;
    }
    change(parent, path.at(-1)!, document);
    return new Draft(document.toString({ lineWidth: 0 }), document);
  }

  /** One route of the server's export, with all that routes share: what the route's editor works on. */
  static only(config: string, route: string): Draft {
    const document = parse(withoutOtherRoutes(config, route));
    const routes = document.get("routes");
    if (isMap(routes)) routes.items = routes.items.filter(({ key }) => keyText(key) === route);
    const rank = ({ key }: { key: unknown }) => Number(keyText(key) !== "routes");
    if (isMap(document.contents)) document.contents.items.sort((a, b) => rank(a) - rank(b));
    return new Draft(document.toString({ lineWidth: 0 }));
  }
}

/** Spares the parser hundreds of routes. Whatever is not written in plain block style is left for it. */
const withoutOtherRoutes = (config: string, route: string) =>
  config.replace(/(?<=^|\n)routes:\n(?: [^\n]*\n|\n)*/, (routes) =>
    routes.replace(/(?<=\n) {2}([\w.-]+):[^\n]*\n(?: {3}[^\n]*\n|\n)*/g, (entry, name) =>
      name === route ? entry : "",
    ),
  );

const keyText = (key: unknown) => String(isScalar(key) ? key.value : key);

export function toJson(value: Value | undefined): string {
  if (value instanceof Num) return value.text;
  if (Array.isArray(value)) return `[${value.map(toJson).join(", ")}]`;
  if (!isRecord(value)) return JSON.stringify(value ?? null);
  return `{${Object.entries(value)
    .map(([key, member]) => `${JSON.stringify(key)}: ${toJson(member)}`)
    .join(", ")}}`;
}

/** What someone typed for a value: JSON if it is JSON, so `5` is a number and `"5"` is text, and otherwise text. */
export function readValue(text: string): Value {
  try {
    const parsed: unknown = JSON.parse(text);
    return typeof parsed === "string" ? parsed : (new Draft(text).get([]) ?? null);
  } catch {
    return text;
  }
}

/** Items with commas between them. A comma in quotes, as in a mailbox's name, stays in its item. */
export const readList = (text: string) =>
  (text.match(/(?:"[^"]*"|[^,])+/g) ?? []).map((item) => item.trim()).filter(Boolean);

/** The text that `readValue` reads as this value. */
export const showValue = (value: Value | undefined) =>
  value === undefined
    ? ""
    : typeof value === "string" && readValue(value) === value && !value.includes("\n")
      ? value
      : toJson(value);
