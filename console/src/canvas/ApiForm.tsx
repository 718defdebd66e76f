// What a route with a URL asks of its callers, and how it answers them.

import { Plus, X } from "lucide-react";
import type { ReactNode } from "react";
import { useRoute } from "../api/queries";
import { FlagSetting, LongValueSetting, TextSetting, useEditing } from "../config/Bound";
import type { Path, Value } from "../config/draft";
import { editEndpoint, endpoints, endpointsPath } from "../config/endpoints";
import { routePath } from "../config/route";
import { MISSES } from "../lib/format";
import { METHODS } from "../routes/RequestFields";
import { Button } from "../ui/Button";
import { Input, Select } from "../ui/Fields";
import { ReplyFields } from "./ReplyForm";

const INLINE = "(inline)";

function Section({ title, paths, children }: { title: string; paths: Path[]; children: ReactNode }) {
  const { draft } = useEditing();
  return (
    <details>
      <summary>
        {title}
        {paths.some((path) => draft.get(path) !== undefined) && " (set)"}
      </summary>
      <div className="stack tight">{children}</div>
    </details>
  );
}

function Schema({ path, none, onChoose }: { path: Path; none: string; onChoose: (schema?: Value) => void }) {
  const { draft } = useEditing();
  const names = draft.keys(["schemas"]);
  const name = names.find((one) => one === draft.get(path));
  const chosen = name ?? (draft.get(path) === undefined ? "" : INLINE);
  return (
    <>
      <Select
        bare
        label="Schema"
        value={chosen}
        options={[
          ["", none],
          [INLINE, "A schema written here"],
          ...names.map((one) => [one, `Schema: ${one}`] as const),
        ]}
        onChange={(next) =>
          onChoose(next === INLINE ? (name ? draft.get(["schemas", name]) : { type: "object" }) : next || undefined)
        }
      />
      {chosen && (
        <LongValueSetting
          key={chosen}
          path={name ? ["schemas", name] : path}
          label="JSON Schema"
          hint={name && "Shared by every route that names it."}
        />
      )}
    </>
  );
}

function Endpoints({ route }: { route: string }) {
  const { draft, change } = useEditing();
  const [list, all] = [endpointsPath(route), endpoints(draft, route)];
  return (
    <>
      {all.map(({ method, path, given, name }, at) => {
        const edit = (key: string, value?: Value) =>
          change(editEndpoint(draft, route, at, key, value), [...list, at, key]);
        return (
          <div
            key={`${at} of ${all.length}`}
            className="condition endpoint"
            role="group"
            aria-label={`Endpoint ${at + 1}`}
          >
            <div className="stack tight">
              <div className="request-line">
                <Select
                  bare
                  label="Method"
                  value={method}
                  options={[...METHODS, ["ANY", "ANY"]]}
                  onChange={(next) => edit("method", next)}
                />
                <Input
                  bare
                  className="mono"
                  label="Path"
                  placeholder="/orders/{orderId}"
                  value={path}
                  onChange={(next) => edit("path", next)}
                />
              </div>
              <Input
                bare
                className="mono"
                label="Name"
                placeholder={name}
                value={given}
                onChange={(next) => edit("name", next || undefined)}
              />
              <Schema
                path={[...list, at, "schema"]}
                none="The route’s schema"
                onChoose={(next) => edit("schema", next)}
              />
            </div>
            <Button
              look="quiet"
              icon={X}
              label="Remove the endpoint"
              onClick={() => change(draft.setOrDrop([...list, at], undefined))}
            />
          </div>
        );
      })}
      <div className="row">
        <Button icon={Plus} onClick={() => change(draft.push(list, "POST /"))}>
          Endpoint
        </Button>
        <small>{all.length ? "The first that matches wins." : "With none, every path is taken."}</small>
      </div>
    </>
  );
}

export function BodySchema({ route }: { route: string }) {
  const { draft, change } = useEditing();
  const path = [...routePath(route), "schema"];
  return (
    <Section title="Schema of the body" paths={[path]}>
      <Schema path={path} none="Any body" onChoose={(next) => change(draft.set(path, next))} />
    </Section>
  );
}

export function ApiForm({ route }: { route: string }) {
  const { saved } = useEditing();
  const url = useRoute(route).data?.url;
  const at = (...keys: string[]) => [...routePath(route), ...keys];
  const link = (flag: Path, text: string, under = "") =>
    url &&
    saved.get(flag) === true && (
      <a href={url + under} target="_blank" rel="noreferrer">
        {text}
      </a>
    );
  return (
    <>
      <Section title="Endpoints" paths={[at("endpoints")]}>
        <Endpoints route={route} />
        <FlagSetting path={at("openapi")} label="Publish an OpenAPI document" />
        {link(at("openapi"), "Open the OpenAPI document", "/openapi.json")}
      </Section>
      <BodySchema route={route} />
      <Section title="Reply" paths={[at("reply"), at("wait")]}>
        <ReplyFields nested path={at("reply")} hint="Without a body, the caller gets the receipt." />
        <FlagSetting path={at("wait")} usual label="Let callers wait for the outcome (Prefer: wait)" />
      </Section>
      <Section title="Refusals" paths={[at("refusals")]}>
        {Object.entries(MISSES).map(([miss, title]) => (
          <fieldset key={miss} className="box stack tight" aria-label={title}>
            <h3>{title}</h3>
            <ReplyFields nested path={at("refusals", miss)} />
          </fieldset>
        ))}
      </Section>
      <Section title="Browsers and forms" paths={[at("cors"), at("form")]}>
        <TextSetting
          path={at("cors")}
          as="list"
          label="Allowed origins (CORS)"
          placeholder="https://example.com, or *"
        />
        <TextSetting
          path={at("form", "redirect")}
          nested
          label="After a form is posted, go to"
          placeholder="https://"
        />
        <FlagSetting path={at("form", "hosted")} nested label="Host a form drawn from the schema" />
        <TextSetting path={at("form", "title")} nested label="Title of the form" />
        {link(at("form", "hosted"), "Open the form")}
      </Section>
    </>
  );
}
