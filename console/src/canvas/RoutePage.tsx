import "@xyflow/react/dist/base.css";
import { FileWarning, Redo2, SearchX, Undo2 } from "lucide-react";
import { useState } from "react";
import type { Api } from "../api/client";
import { useCanWrite, useConfig, useRoute } from "../api/queries";
import { EditingContext } from "../config/Bound";
import "../styles/canvas.css";
import "../styles/inspector.css";
import { Button } from "../ui/Button";
import { Segments, useTitle } from "../ui/Layout";
import { Empty, Failure, Notice, Skeleton } from "../ui/States";
import { Review } from "./Review";
import { RouteHeader } from "./RouteHeader";
import { useDraft } from "./useDraft";
import { useSample } from "./useTrial";
import { Workbench } from "./Workbench";
import { YamlTab } from "./YamlTab";

function Editor({
  route,
  config,
  reload,
}: {
  route: Api["RouteView"];
  config: Api["ConfigView"];
  reload: () => Promise<unknown>;
}) {
  const { draft, saved, change, dirty, outdated, version, undo, redo, discard } = useDraft(route.name, config);
  const sample = useSample(route.name);
  const [tab, setTab] = useState<"canvas" | "yaml">("canvas");
  const [reviewing, setReviewing] = useState(false);
  return (
    <EditingContext value={{ draft, saved, change }}>
      <div className="route-page">
        <RouteHeader route={route} dirty={dirty} />
        <div className="toolbar row wrap">
          <Segments label="View" value={tab} options={{ canvas: "Canvas", yaml: "YAML" }} onChange={setTab} />
          {useCanWrite() && (
            <>
              <Button look="quiet" icon={Undo2} label="Undo" disabled={!undo} onClick={undo} />
              <Button look="quiet" icon={Redo2} label="Redo" disabled={!redo} onClick={redo} />
              <span className="grow" />
              <small className="roomy">{dirty ? "Unsaved changes" : `Saved as version ${config.version}`}</small>
              {dirty && (
                <Button look="quiet" onClick={discard}>
                  Discard
                </Button>
              )}
              <Button
                look={dirty ? "primary" : undefined}
                disabled={!dirty}
                onClick={() => void reload().then(() => setReviewing(true))}
              >
                Backtest and save
              </Button>
            </>
          )}
        </div>
        {outdated && !reviewing && (
          <Notice tone="warn" action={<Button onClick={discard}>Load their version</Button>}>
            Someone changed this route, a connection or a schema while you were editing. Copy what you need from the
            YAML tab, since this draft cannot be saved over theirs.
          </Notice>
        )}
        {tab === "yaml" ? (
          <YamlTab version={version} />
        ) : draft.error ? (
          <Empty
            icon={FileWarning}
            title="The YAML cannot be read"
            action={<Button onClick={() => setTab("yaml")}>Open the YAML</Button>}
          >
            {draft.error.message}
          </Empty>
        ) : (
          <Workbench route={route.name} sample={sample} />
        )}
        {reviewing && (
          <Review
            route={route.name}
            draft={draft}
            version={version}
            onClose={() => setReviewing(false)}
            onSaved={() => {
              discard();
              setReviewing(false);
            }}
          />
        )}
      </div>
    </EditingContext>
  );
}

export default function RoutePage({ name }: { name: string }) {
  useTitle(name);
  const [route, config] = [useRoute(name), useConfig()];
  if (route.data?.status === "deleted")
    return (
      <Empty
        icon={SearchX}
        title={`${name} is deleted`}
        action={<a href="#/settings/deleted">See the deleted routes</a>}
      />
    );
  if (route.data && config.data && config.isFetchedAfterMount)
    return <Editor route={route.data} config={config.data} reload={config.refetch} />;
  const error = route.error ?? config.error;
  return (
    <div className="page">
      {error ? (
        <>
          <Failure error={error} />
          <a href="#/routes">Back to the routes</a>
        </>
      ) : (
        <Skeleton />
      )}
    </div>
  );
}
