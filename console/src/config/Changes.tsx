import type { Api } from "../api/client";
import { sentence } from "../lib/format";
import { Diff } from "../ui/Layout";

export function Changes({ applied: { changes } }: { applied: Api["Applied"] }) {
  if (!changes.length) return <p className="muted">This changes nothing.</p>;
  return changes.map(({ action, kind, name, diff }) => (
    <div key={kind + name} className="stack tight">
      <h3>
        {sentence(action)} {kind} {name}
      </h3>
      {diff && <Diff text={diff} />}
    </div>
  ));
}
