import type { Api } from "../api/client";
import { SecretSetting, useEditing } from "../config/Bound";
import { branchNames, branchPath, expand, ownTransform, destinationPath, type Target, type Use } from "../config/route";
import { ConnectionFields } from "../connections/ConnectionFields";
import { href } from "../lib/router";
import { Button } from "../ui/Button";
import { Input, Select } from "../ui/Fields";
import { isChat, isMail } from "../ui/KindIcon";
import { Payload } from "../ui/Payload";
import { Message, Notice } from "../ui/States";
import { ChatCard } from "./ChatCard";
import { planned } from "./graph";
import { PATH_LIST } from "./SamplePanel";
import { TransformForm } from "./TransformForm";

interface Props {
  route: string;
  target: Target;
  /** Which of the branches that send here is being edited. */
  use: Use;
  onUse: (use: Use) => void;
  preview?: Api["Explanation"];
}

function Preview({ route, target, use, preview }: Props) {
  const plan = planned(useEditing().draft, route, use, preview);
  if (!preview) return <p className="muted">With a sample event and valid rules, this shows what would be sent.</p>;
  if (!plan && preview.branches[use.branch]?.matched)
    return <Notice tone="idle">Another branch sends it the same body, so it gets that once.</Notice>;
  if (!plan)
    return (
      <Notice tone="idle">
        The sample does not match this branch, so nothing would be sent. Choose a sample that does.
      </Notice>
    );
  if (plan.error)
    return (
      <Notice tone="bad">
        <Message text={plan.error} />
      </Notice>
    );
  return (
    <>
      {isChat(target.kind) && <ChatCard kind={target.kind} body={plan.body ?? ""} />}
      <Payload label="Body" text={plan.body ?? ""} />
    </>
  );
}

export function DestinationForm(props: Props) {
  const { route, target, use, onUse } = props;
  const { draft, change } = useEditing();
  const [names, path] = [branchNames(draft, route), destinationPath(route, use)];
  const transform = [...path, "transform"];
  const inherits = draft.get([...branchPath(route, use.branch), "transform"]) !== undefined;
  const part = [...path, "body_path"];
  const chat = isChat(target.kind);
  const start = () =>
    change(
      ownTransform(draft, route, use, chat ? { base: "none", static: { text: "{{_event.type}}" } } : { base: "all" }),
    );
  return (
    <div className="beside">
      <div className="stack">
        {target.uses.length > 1 && (
          <Select
            label="When it comes from"
            value={String(target.uses.indexOf(use))}
            options={target.uses.map(({ branch }, at) => [String(at), names[branch]!])}
            onChange={(at) => onUse(target.uses[Number(at)]!)}
          />
        )}
        {draft.get(transform) === undefined ? (
          <div className="box stack tight">
            <p>
              {inherits
                ? `It gets the result of the transform on ${names[use.branch]}.`
                : chat
                  ? "It gets a summary of the event."
                  : isMail(target.kind)
                    ? "It gets the payload, laid out as text."
                    : draft.string(part)
                      ? "It gets a part of the payload."
                      : "It gets the payload, byte for byte."}
            </p>
            <div>
              <Button onClick={start}>
                {chat ? "Write the message" : inherits ? "Give it its own transform" : "Add a transform"}
              </Button>
            </div>
          </div>
        ) : (
          <>
            <TransformForm path={transform} />
            <div>
              <Button onClick={() => change(draft.set(transform, undefined))}>Remove the transform</Button>
            </div>
          </>
        )}
        <Input
          className="mono"
          label="Send only this part"
          list={PATH_LIST}
          placeholder="The whole body"
          value={draft.string(part)}
          onChange={(text) => change(expand(draft, path).set(part, text || undefined), part)}
        />
        {target.connection && (
          <details>
            <summary>Connection, shared by every route</summary>
            <div className="stack tight">
              <ConnectionFields name={target.connection} />
            </div>
          </details>
        )}
        {target.kind === "route" && <a href={href(["routes", target.label])}>Open the route {target.label}</a>}
        {draft.get([...path, "id"]) !== undefined && <SecretSetting path={[...path, "url"]} type="text" label="URL" />}
      </div>
      <section className="stack tight" aria-label="Preview">
        <h3>Live preview</h3>
        <Preview {...props} />
      </section>
    </div>
  );
}
