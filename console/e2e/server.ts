import { spawn, type ChildProcess } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import type { components } from "../src/api/schema";

export type Api = components["schemas"];

const binaries = process.env.HOOKWEIR_TEST_BINARIES ?? join(import.meta.dirname, "../../target/debug");

/** A real `hookweir serve` with an empty data folder. A debug build serves `dist` from disk. */
export class Hookweir {
  readonly token = randomBytes(24).toString("hex");
  url = "";
  account = "default";
  private readonly folder = mkdtempSync(join(tmpdir(), "hookweir-console-"));
  private child?: ChildProcess;

  async start() {
    const args = ["serve", "--data", "data", "--listen", "127.0.0.1:0", "--allow-private", "127.0.0.0/8"];
    const child = (this.child = spawn(resolve(binaries, "hookweir"), args, {
      cwd: this.folder,
      env: { HOOKWEIR_TOKEN: this.token },
    }));
    this.url = await new Promise((listening, failed) => {
      let output = "";
      const read = (chunk: Buffer) => {
        output += chunk.toString();
        const url = /listening on (\S+)\s/.exec(output)?.[1];
        if (url) listening(url);
      };
      child.stdout.on("data", read);
      child.stderr.on("data", read);
      child.on("error", failed).on("exit", () => failed(new Error(output)));
    });
  }

  async stop() {
    if (this.child?.kill("SIGKILL")) await once(this.child, "exit");
    rmSync(this.folder, { recursive: true, force: true });
  }

  async api<T>(method: string, path: string, body?: unknown) {
    const answer = await fetch(`${this.url}/api/v1${path}`, {
      method,
      headers: { authorization: `Bearer ${this.token}`, "hookweir-account": this.account },
      body: JSON.stringify(body),
    });
    if (!answer.ok) throw new Error(`${method} ${path}: ${await answer.text()}`);
    return (await answer.json()) as T;
  }

  apply = (yaml: string) => this.api("PUT", "/config", { yaml, options: { force: true } });
  yaml = async () => (await this.api<Api["ConfigView"]>("GET", "/config")).yaml;

  /** Returns the event's id once it has an outcome. */
  async send(route: string, body: string, headers: Record<string, string> = {}) {
    const { url } = await this.api<Api["RouteView"]>("GET", `/routes/${route}`);
    const answer = await fetch(url!, {
      method: "POST",
      body,
      headers: { "content-type": "application/json", prefer: "wait", ...headers },
    });
    return ((await answer.json()) as { id: string }).id;
  }
}

/** A destination on loopback that keeps what it is sent. */
export class Receiver {
  url = "";
  bodies: string[] = [];
  reply = { status: 200, body: "ok" };
  private readonly server = createServer((request, response) => {
    void text(request).then(
      (body) => {
        this.bodies.push(body);
        response.writeHead(this.reply.status).end(this.reply.body);
      },
      () => response.destroy(),
    );
  });

  async start() {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}/hook`;
  }

  stop() {
    this.server.close().closeAllConnections();
  }
}
