import { useState } from "react";
import { readList, type Draft, type Value } from "../config/draft";
import { freeName } from "../config/route";
import { mustBeFree } from "../config/save";
import { brand } from "../lib/format";
import { Input, Select } from "../ui/Fields";
import { isAws, isChat, isMail } from "../ui/KindIcon";
import { KINDS, SMTP_URL } from "./ConnectionFields";

interface Existing {
  connections: string[];
  routes: string[];
}

function suggestName(kind: string, address: string) {
  if (isChat(kind) || isMail(kind)) return kind;
  const part = isAws(kind)
    ? address.split(/[:/]/).at(-1)
    : /\/\/(?:[^/@]*@)?(?:www\.)?([a-z][\w-]*)/i.exec(address)?.[1];
  return part || "endpoint";
}

/** The fields that choose a destination or describe a new one, and `add`, which puts it in a draft. */
export function useNewDestination({ connections, routes }: Existing, taken = connections) {
  const [choice, setChoice] = useState("new:http");
  const [address, setAddress] = useState("");
  const [from, setFrom] = useState("");
  const [to, setTo] = useState("");
  const [typedName, setName] = useState("");
  const [sort = "", which = ""] = choice.split(":");
  const suggested = freeName(suggestName(which, address), taken);

  const fields = (
    <>
      <Select
        label="Send to"
        value={choice}
        onChange={setChoice}
        options={[
          ...KINDS.map(
            (kind) =>
              [
                `new:${kind}`,
                `New ${brand(kind)} ${kind === "http" ? "endpoint" : isChat(kind) ? "channel" : kind === "email" ? "destination (SMTP)" : "destination (on AWS)"}`,
              ] as const,
          ),
          ...connections.map((name) => [`connection:${name}`, `Connection: ${name}`] as const),
          ...routes.map((name) => [`route:${name}`, `Route: ${name}`] as const),
        ]}
      />
      {sort === "new" && (
        <>
          <Input
            label={isAws(which) ? "ARN" : isMail(which) ? "Mail server" : "Destination URL"}
            required
            placeholder={isAws(which) ? "arn:aws:…" : isMail(which) ? SMTP_URL : "https://"}
            value={address}
            onChange={setAddress}
          />
          {isMail(which) && (
            <div className="pair">
              <Input label="From" required value={from} onChange={setFrom} />
              <Input label="To" required value={to} onChange={setTo} />
            </div>
          )}
          <Input
            label="Connection name"
            placeholder={suggested}
            value={typedName}
            onChange={setName}
            hint="Other routes can send to it by this name."
          />
        </>
      )}
    </>
  );

  function add(draft: Draft): [Draft, to: Value] {
    if (sort !== "new") return [draft, sort === "route" ? { route: which } : which];
    const name = typedName.trim() || suggested;
    mustBeFree(draft, "connections", name);
    return [
      draft.set(["connections", name], {
        kind: which === "http" ? undefined : which,
        [isAws(which) ? "arn" : "url"]: address.trim(),
        email: isMail(which) ? { from: from.trim(), to: readList(to) } : undefined,
      }),
      name,
    ];
  }
  return { fields, add };
}
