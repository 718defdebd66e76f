import { useProviders } from "../api/queries";
import { ChoiceSetting, FlagSetting, SecretSetting, TextSetting, useEditing } from "../config/Bound";
import { isRecord } from "../config/draft";
import { routePath } from "../config/route";
import { sourceOf, urlSettings } from "../config/source";
import { brand } from "../lib/format";
import { SourceFields } from "../routes/SourceFields";
import { Button } from "../ui/Button";
import { Notice } from "../ui/States";
import { ApiForm, BodySchema } from "./ApiForm";
import { PATH_LIST } from "./SamplePanel";

function Webhook({ route }: { route: string }) {
  const { draft } = useEditing();
  const providers = useProviders().data ?? [{ name: "generic", batch: null, uses_public_key: false }];
  const at = (key: string) => [...routePath(route), "source", key];
  const preset = providers.find(({ name }) => name === draft.string(at("provider")));
  return (
    <>
      {isRecord(draft.get(at("provider"))) ? (
        <Notice tone="info">This provider is described in the YAML.</Notice>
      ) : (
        <ChoiceSetting
          path={at("provider")}
          label="Provider"
          options={providers.map(({ name }) => [name, brand(name)])}
        />
      )}
      <SecretSetting path={at("secrets")} label={preset?.uses_public_key ? "Public key" : "Secret"} removable />
      {draft.get(at("secrets")) === undefined && (
        <Notice tone="warn">Without a secret, anyone who has the URL can send events.</Notice>
      )}
      {["meta", "whatsapp"].includes(preset?.name ?? "") && (
        <SecretSetting path={at("verify_token")} label="Verify token" />
      )}
      <TextSetting
        path={at("split")}
        label="Split batches at"
        list={PATH_LIST}
        placeholder={preset?.batch ? `Such as ${preset.batch}` : "Do not split"}
        hint="Each item of this list becomes an event."
      />
      <TextSetting
        path={at("allow_ips")}
        as="list"
        label="Allowed addresses"
        placeholder="Any"
        hint="Addresses and ranges, with commas between them."
      />
      <div className="pair">
        <TextSetting path={at("rate_limit")} label="Rate limit" placeholder="Such as 100/s" />
        <TextSetting path={at("max_body")} label="Largest body" placeholder="Such as 1MB" />
      </div>
    </>
  );
}

export function SourceForm({ route }: { route: string }) {
  const { draft, change } = useEditing();
  const unusable = urlSettings(draft, route);
  const remove = () => change(unusable.reduce((next, path) => next.set(path, undefined), draft));
  return (
    <>
      <SourceFields route={route} />
      {sourceOf(draft, route) === "webhook" ? (
        <>
          <Webhook route={route} />
          <ApiForm route={route} />
        </>
      ) : (
        <>
          {unusable.length > 0 && (
            <Notice tone="warn" action={<Button onClick={remove}>Remove</Button>}>
              This source has no URL, so these must go: {unusable.map((path) => path.at(-1)).join(", ")}.
            </Notice>
          )}
          <BodySchema route={route} />
        </>
      )}
      <FlagSetting path={[...routePath(route), "learning"]} usual label="Offer the latest payloads as samples" />
      <small>Ordering, coalescing and the other settings are in the YAML tab.</small>
    </>
  );
}
