import type { Api } from "../api/client";
import { ChoiceSetting, FlagSetting, SecretSetting, TextSetting, useEditing } from "../config/Bound";
import type { Path } from "../config/draft";
import { Pairs } from "../config/Pairs";
import { brand } from "../lib/format";
import { Select } from "../ui/Fields";
import { isAws, isChat, isMail } from "../ui/KindIcon";

export const KINDS: Api["Kind"][] = [
  "http",
  "slack",
  "teams",
  "discord",
  "email",
  "ses",
  "sqs",
  "sns",
  "eventbridge",
  "lambda",
];

export const SMTP_URL = "smtp://user:password@host:587";

const AUTH: Record<string, { name: string; fields: [key: string, label: string][] }> = {
  bearer: { name: "Bearer token", fields: [] },
  basic: {
    name: "Basic",
    fields: [
      ["username", "User name"],
      ["password", "Password"],
    ],
  },
  api_key: { name: "API key", fields: [["value", "Key"]] },
  oauth2: {
    name: "OAuth 2 client credentials",
    fields: [
      ["token_url", "Token URL"],
      ["client_id", "Client id"],
      ["client_secret", "Client secret"],
    ],
  },
};

function Auth({ path }: { path: Path }) {
  const { draft, change } = useEditing();
  const [scheme = ""] = draft.keys(path);
  return (
    <>
      <Select
        label="Authentication"
        value={scheme}
        options={[["", "None"], ...Object.entries(AUTH).map(([key, { name }]) => [key, name] as const)]}
        onChange={(next) => change(draft.set(path, next ? { [next]: next === "bearer" ? "" : {} } : undefined))}
      />
      {scheme === "bearer" && <SecretSetting path={[...path, scheme]} label="Bearer token" required />}
      {AUTH[scheme]?.fields.map(([key, label]) => (
        <SecretSetting key={scheme + key} path={[...path, scheme, key]} label={label} required />
      ))}
      {scheme === "api_key" && (
        <TextSetting path={[...path, scheme, "header"]} label="Header" placeholder="X-API-Key" />
      )}
      {scheme === "oauth2" && <TextSetting path={[...path, scheme, "scope"]} label="Scope" />}
    </>
  );
}

export function ConnectionFields({ name }: { name: string }) {
  const at = (...keys: string[]) => ["connections", name, ...keys];
  const kind = useEditing().draft.string(at("kind")) || "http";
  return (
    <>
      {isAws(kind) ? (
        <TextSetting path={at("arn")} label="ARN" required />
      ) : (
        <SecretSetting
          path={at("url")}
          label={isChat(kind) ? "Webhook URL" : isMail(kind) ? "Mail server" : "URL"}
          type="text"
          autoComplete="off"
          placeholder={isMail(kind) ? SMTP_URL : "https://"}
          required
          hint="Stored encrypted. Only its host is shown again."
        />
      )}
      {isMail(kind) && (
        <>
          <TextSetting path={at("email", "from")} label="From" required />
          <TextSetting path={at("email", "to")} as="list" label="To" required hint="With commas between addresses." />
          <TextSetting
            path={at("email", "subject")}
            label="Subject"
            placeholder="The route and the event’s type"
            hint="With {{path}} for a field."
          />
        </>
      )}
      {kind === "http" && (
        <details>
          <summary>Signing, authentication and headers</summary>
          <div className="stack">
            <SecretSetting
              path={at("secret")}
              label="Signing secret"
              placeholder="whsec_…"
              removable
              hint="Signs each delivery as Standard Webhooks."
            />
            <Auth path={at("auth")} />
            <ChoiceSetting
              path={at("method")}
              label="Method"
              options={["POST", "PUT", "PATCH", "DELETE", "GET"].map((method) => [method, method])}
            />
            <Pairs
              path={at("headers")}
              title="Headers"
              noun="header"
              sign=":"
              fresh={["x-header", ""]}
              value={(path, label) => <SecretSetting bare path={path} label={label} />}
            />
          </div>
        </details>
      )}
      <details>
        <summary>Retries and limits</summary>
        <div className="stack">
          <div className="pair">
            <TextSetting path={at("retry", "attempts")} nested as="number" label="Attempts" placeholder="5" />
            <TextSetting
              path={at("retry", "delays")}
              nested
              as="list"
              label="Waits between them"
              placeholder="30s, 4m, 30m, 4h"
            />
            <TextSetting path={at("timeout")} label="Timeout" placeholder="15s" />
            <TextSetting path={at("delay")} label="Delay before the first" placeholder="None" />
            <TextSetting path={at("rate")} label="Rate limit" placeholder="Such as 10/s" />
            <TextSetting path={at("concurrency")} as="number" label="At once" placeholder="Default" />
          </div>
          <FlagSetting
            path={at("breaker")}
            usual
            label={`Hold deliveries while this ${brand(kind)} destination keeps failing`}
          />
        </div>
      </details>
    </>
  );
}
