import { useIsAdmin } from "../api/queries";
import { href } from "../lib/router";
import { Page } from "../ui/Layout";
import { Accounts } from "./Accounts";
import { DeletedRoutes } from "./DeletedRoutes";
import { History } from "./History";
import { Plans } from "./Plans";
import { Tokens } from "./Tokens";

const TABS = [
  { key: "tokens", name: "Tokens", Body: Tokens },
  { key: "history", name: "Config history", Body: History },
  { key: "deleted", name: "Deleted routes", Body: DeletedRoutes },
  { key: "accounts", name: "Accounts", Body: Accounts, admin: true },
  { key: "plans", name: "Plans", Body: Plans, admin: true },
];

export default function Settings({ tab }: { tab?: string }) {
  const isAdmin = useIsAdmin();
  const tabs = TABS.filter(({ admin }) => isAdmin || !admin);
  const current = tabs.find(({ key }) => key === tab) ?? tabs[0]!;
  return (
    <Page title="Settings">
      <nav className="tabs" aria-label="Settings">
        {tabs.map(({ key, name }) => (
          <a key={key} href={href(["settings", key])} aria-current={key === current.key ? "page" : undefined}>
            {name}
          </a>
        ))}
      </nav>
      <current.Body />
    </Page>
  );
}
