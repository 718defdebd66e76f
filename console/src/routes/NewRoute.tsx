import { useState } from "react";
import { useAction, useProviders, useRoutes } from "../api/queries";
import { EditingContext } from "../config/Bound";
import { Draft } from "../config/draft";
import { freeName, routePath } from "../config/route";
import { changeConfig, mustBeFree } from "../config/save";
import { sourceOf, sourcePath } from "../config/source";
import { brand } from "../lib/format";
import { go, href } from "../lib/router";
import { Button } from "../ui/Button";
import { Input } from "../ui/Fields";
import { Page } from "../ui/Layout";
import { Failure, Loaded } from "../ui/States";
import { SourceFields } from "./SourceFields";

// The source is drafted under this name until the route has its own.
const [UNNAMED, BLANK] = ["new", new Draft("")];

const POPULAR = [
  "generic",
  "stripe",
  "github",
  "shopify",
  "slack",
  "twilio",
  "gitlab",
  "linear",
  "hubspot",
  "sendgrid",
  "paddle",
  "standard_webhooks",
];

export default function NewRoute() {
  const providers = useProviders();
  const taken = useRoutes().data?.map(({ name }) => name) ?? [];
  const [provider, setProvider] = useState("generic");
  const [search, setSearch] = useState("");
  const [typedName, setName] = useState("");
  const [draft, change] = useState(BLANK);
  const kind = sourceOf(draft, UNNAMED);
  const suggested = freeName(kind !== "webhook" ? kind : provider === "generic" ? "webhooks" : provider, taken);
  const create = useAction(
    (name: string) =>
      changeConfig((config) => {
        mustBeFree(config, "routes", name);
        // Inactive, so that the first events wait for a destination. Ticks and runs are not worth keeping.
        return config.set(routePath(name), {
          status: ["schedule", "manual"].includes(kind) ? undefined : "inactive",
          source:
            kind !== "webhook" ? draft.get(sourcePath(UNNAMED)) : provider === "generic" ? undefined : { provider },
        });
      }),
    { inline: true, done: (_, name) => go(href(["routes", name, "setup"])) },
  );
  const shown = (all: string[]) => {
    const found = search
      ? all.filter((name) => brand(name).toLowerCase().includes(search.trim().toLowerCase()))
      : POPULAR;
    return found.includes(provider) ? found : [...found, provider];
  };
  return (
    <Page title="New route" about="Say where the events come from. Webhooks get their URL next." className="narrow">
      <form
        className="card"
        onSubmit={(event) => {
          event.preventDefault();
          create.mutate(typedName.trim() || suggested);
        }}
      >
        <EditingContext value={{ draft, saved: BLANK, change }}>
          <SourceFields route={UNNAMED} />
        </EditingContext>
        {kind === "webhook" && (
          <Loaded query={providers}>
            {(all) => (
              <fieldset className="stack tight">
                <legend className="unseen">Provider</legend>
                <Input
                  label="Provider"
                  type="search"
                  placeholder={`Search all ${all.length}`}
                  value={search}
                  onChange={setSearch}
                  onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
                />
                <div className="providers">
                  {shown(all.map(({ name }) => name)).map((name) => (
                    <label key={name} className="row">
                      <input
                        type="radio"
                        name="provider"
                        checked={name === provider}
                        onChange={() => setProvider(name)}
                      />
                      <span className="tile" aria-hidden>
                        {brand(name).charAt(0)}
                      </span>
                      <span className="clip">{brand(name)}</span>
                    </label>
                  ))}
                </div>
                <small>Hookweir knows how each one signs its requests. For any other sender, choose Generic.</small>
              </fieldset>
            )}
          </Loaded>
        )}
        <Input label="Route name" placeholder={suggested} value={typedName} onChange={setName} />
        <Failure error={create.error} />
        <footer className="row end">
          <a className="button" href="#/routes">
            Cancel
          </a>
          <Button type="submit" look="primary" busy={create.isPending}>
            Create route
          </Button>
        </footer>
      </form>
    </Page>
  );
}
