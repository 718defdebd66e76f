import { useState } from "react";
import type { Draft, Value } from "../config/draft";
import { freeName } from "../config/route";
import { mustBeFree } from "../config/save";
import { brand } from "../lib/format";
import { Input, Select } from "../ui/Fields";
import { isAws, isChat } from "../ui/KindIcon";
import { KINDS } from "./ConnectionFields";

interface Existing {
  connections: string[];
  routes: string[];
}

function suggestName(kind: string, address: string) {
  if (isChat(kind)) return kind;
  const part = isAws(kind)
    ? address.split(/[:/]/).at(-1)
    : /\/\/(?:[^/@]*@)?(?:www\.)?([a-z][\w-]*)/i.exec(address)?.[1];
  return part || "endpoint";
}

/** The fields that choose a destination or describe a new one, and `add`, which puts it in a draft. */
export function useNewDestination({ connections, routes }: Existing, taken = connections) {
  const [choice, setChoice] = useState("new:http");
  const [address, setAddress] = useState("");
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
                `New ${brand(kind)} ${kind === "http" ? "endpoint" : isChat(kind) ? "channel" : "destination (on AWS)"}`,
              ] as const,
          ),
          ...connections.map((name) => [`connection:${name}`, `Connection: ${name}`] as const),
          ...routes.map((name) => [`route:${name}`, `Route: ${name}`] as const),
        ]}
      />
      {sort === "new" && (
        <>
          <Input
            label={isAws(which) ? "ARN" : "Destination URL"}
            required
            placeholder={isAws(which) ? "arn:aws:…" : "https://"}
            value={address}
            onChange={setAddress}
          />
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
      }),
      name,
    ];
  }
  return { fields, add };
}
