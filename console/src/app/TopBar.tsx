import { Activity, LayoutDashboard, LogOut, Plug, Route, Settings, SunMoon, X } from "lucide-react";
import { useMe } from "../api/queries";
import { actIn, session, signOut } from "../api/session";
import logo from "../logo.svg";
import { Button } from "../ui/Button";

const SECTIONS = [
  ["", "Overview", LayoutDashboard],
  ["routes", "Routes", Route],
  ["events", "Flow log", Activity],
  ["connections", "Connections", Plug],
  ["settings", "Settings", Settings],
] as const;

const THEME = "hookweir.theme";
const root = document.documentElement.dataset;
root.theme = localStorage.getItem(THEME) ?? "";

/** Choosing the system's own theme goes back to following the system. */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.theme || system) === "dark" ? "light" : "dark";
  root.theme = next === system ? "" : next;
  localStorage.setItem(THEME, root.theme);
}

export function TopBar({ section }: { section: string }) {
  const me = useMe().data;
  const acting = session.useValue()?.account;
  return (
    <header className="top-bar">
      <a className="brand" href="#/">
        <img src={logo} alt="" />
        Hookweir
      </a>
      <nav aria-label="Main">
        {SECTIONS.map(([path, name, Icon]) => (
          <a key={path} href={`#/${path}`} aria-current={path === section ? "page" : undefined}>
            <Icon />
            {name}
          </a>
        ))}
      </nav>
      <span className="grow" />
      {me?.access === "read_only" && <span className="badge idle">Read only</span>}
      {acting ? (
        <Button icon={X} title="Back to your own account" onClick={() => actIn(undefined)}>
          Acting in {acting}
        </Button>
      ) : (
        me && (
          <span className="muted roomy">
            {me.name} · {me.account}
          </span>
        )
      )}
      <Button look="quiet" icon={SunMoon} label="Switch between light and dark" onClick={switchTheme} />
      <Button look="quiet" icon={LogOut} label="Sign out" onClick={signOut} />
    </header>
  );
}
