import { Compass } from "lucide-react";
import { Component, lazy, Suspense, type ReactNode } from "react";
import { useMe } from "../api/queries";
import { session } from "../api/session";
import { EventDrawer } from "../events/EventDrawer";
import { FlowLog } from "../events/FlowLog";
import { go, here, usePlace } from "../lib/router";
import { Overview } from "../overview/Overview";
import { RouteList } from "../routes/RouteList";
import { Page } from "../ui/Layout";
import { Empty, Failure, Skeleton } from "../ui/States";
import { Toasts } from "../ui/Toasts";
import { SignIn } from "./SignIn";
import { TopBar } from "./TopBar";

const RoutePage = lazy(() => import("../canvas/RoutePage"));
const NewRoute = lazy(() => import("../routes/NewRoute"));
const Setup = lazy(() => import("../routes/Setup"));
const Connections = lazy(() => import("../connections/Connections"));
const Settings = lazy(() => import("../settings/Settings"));

function page([section, name, part]: string[]) {
  switch (section) {
    case undefined:
      return <Overview />;
    case "new":
      return <NewRoute />;
    case "routes":
      return !name ? <RouteList /> : part === "setup" ? <Setup name={name} /> : <RoutePage name={name} />;
    case "events":
      return <FlowLog />;
    case "connections":
      return <Connections />;
    case "settings":
      return <Settings tab={name} />;
    default:
      return (
        <Page title="Not found">
          <Empty icon={Compass} title="There is no such page" action={<a href="#/">Go to the overview</a>} />
        </Page>
      );
  }
}

/** Also catches a page whose file is gone because the server was upgraded. */
class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  state: { error?: Error } = {};
  static getDerivedStateFromError = (error: Error) => ({ error });
  render() {
    if (!this.state.error) return this.props.children;
    return (
      <Page title="This page could not be shown">
        <Failure error={this.state.error} retry={() => location.reload()} />
      </Page>
    );
  }
}

function SignedIn() {
  const { path, params } = usePlace();
  const me = useMe();
  const waiting = (
    <div className="page">{me.error ? <Failure error={me.error} retry={() => void me.refetch()} /> : <Skeleton />}</div>
  );
  return (
    <div className="app">
      <button className="button skip" onClick={() => document.querySelector("main")?.focus()}>
        Skip to content
      </button>
      <TopBar section={path[0] === "new" ? "routes" : (path[0] ?? "")} />
      <main tabIndex={-1} key={path[0] === "settings" ? "settings" : path.join("/")}>
        <Boundary>
          <Suspense fallback={waiting}>{me.data ? page(path) : waiting}</Suspense>
          {params.event && (
            <EventDrawer key={params.event} id={params.event} onClose={() => go(here({ event: null }))} />
          )}
        </Boundary>
      </main>
    </div>
  );
}

export function App() {
  const current = session.useValue();
  return (
    <>
      {current ? <SignedIn key={current.account} /> : <SignIn />}
      <Toasts />
    </>
  );
}
