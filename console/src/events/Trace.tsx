import { Check, Minus, X } from "lucide-react";
import type { Api } from "../api/client";
import { words } from "../lib/format";
import { Message } from "../ui/States";

export function Verdict({ matched }: { matched?: boolean }) {
  if (matched === undefined) return <Minus className="verdict idle" />;
  return matched ? (
    <Check className="verdict good" role="img" aria-label="Holds" aria-hidden={false} />
  ) : (
    <X className="verdict bad" role="img" aria-label="Does not hold" aria-hidden={false} />
  );
}

/** What the engine found at a condition's path. */
export function Found({ trace: { found, note, suggestion } }: { trace: Api["ConditionTrace"] }) {
  return (
    <small className="found">
      {found == null ? (
        "Nothing at this path"
      ) : (
        <>
          Found <code>{found}</code>
        </>
      )}
      {suggestion && (
        <>
          . Did you mean <code>{suggestion}</code>?
        </>
      )}
      {note && (
        <>
          {" "}
          <Message text={note} />
        </>
      )}
    </small>
  );
}

function Conditions({ all }: { all: Api["ConditionTrace"][] }) {
  return (
    <ul className="conditions">
      {all.map((trace, at) => (
        <li key={at}>
          <Verdict matched={trace.matched} />
          {trace.path == null ? (
            <div>
              {trace.op === "not" ? "not all" : trace.op} of
              <Conditions all={trace.conditions ?? []} />
            </div>
          ) : (
            <div>
              <code>{trace.path}</code> <span className="muted">{words(trace.op)}</span> <code>{trace.value}</code>
              <Found trace={trace} />
            </div>
          )}
        </li>
      ))}
    </ul>
  );
}

export function BranchTrace({ branch }: { branch: Api["BranchTrace"] }) {
  return (
    <div className="box stack tight">
      <div className="row">
        <b className="clip">{branch.name}</b>
        <small className="grow">
          {branch.conditions.length === 0
            ? "no conditions"
            : branch.conditions.length > 1 && `${branch.match} must hold`}
        </small>
        <span className={`badge ${branch.matched ? "good" : "idle"}`}>
          {branch.matched ? "Matched" : "Did not match"}
        </span>
      </div>
      {branch.skipped && (
        <small>
          <Message text={branch.skipped} />
        </small>
      )}
      {branch.conditions.length > 0 && <Conditions all={branch.conditions} />}
    </div>
  );
}
