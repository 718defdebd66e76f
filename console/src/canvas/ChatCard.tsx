// An impression of a chat message. It loads no images and makes no links, because the payload may have written them.

import type { ReactNode } from "react";
import { brand } from "../lib/format";
import { isJson } from "../lib/json";
import logo from "../logo.svg";

type Part = Record<string, unknown>;

const parts = (list: unknown) =>
  (Array.isArray(list) ? list : []).filter((item): item is Part => typeof item === "object" && item !== null);
const textOf = (value: unknown): string =>
  typeof value === "string" ? value : value && typeof value === "object" ? textOf((value as Part).text) : "";
const unescape = (text: string) => text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");

function Markup({ value, slack }: { value: unknown; slack?: boolean }) {
  const marks = slack ? /(\*[^*\n]+\*|`[^`\n]+`|<[^<>\n]+>)/ : /(\*\*[^*\n]+\*\*|`[^`\n]+`|\[[^\]\n]+\]\([^)\n]+\))/;
  const piece = (raw: string, at: number): ReactNode => {
    const text = slack ? unescape(raw) : raw;
    if (at % 2 === 0) return text;
    if (raw.startsWith("*")) return <b key={at}>{text.replace(/^\*+|\*+$/g, "")}</b>;
    if (raw.startsWith("`")) return <code key={at}>{text.slice(1, -1)}</code>;
    return <u key={at}>{slack ? text.slice(1, -1).split("|").at(-1) : text.slice(1, text.indexOf("]"))}</u>;
  };
  return textOf(value) ? <p>{textOf(value).split(marks).map(piece)}</p> : null;
}

function FactList({ list }: { list: unknown }) {
  return parts(list).map((fact, at) => (
    <p key={at} className="fact">
      <b>{textOf(fact.title ?? fact.name)}</b>
      <span>{textOf(fact.value)}</span>
    </p>
  ));
}

const Pill = ({ text }: { text: unknown }) => <span className="pill">{textOf(text)}</span>;

function Slack({ message }: { message: Part }) {
  const blocks = parts(message.blocks);
  return (
    <>
      {blocks.length === 0 && <Markup slack value={message.text} />}
      {blocks.map((block, at) => (
        <div key={at}>
          {block.type === "divider" && <hr />}
          {block.type === "header" ? (
            <strong>{unescape(textOf(block.text))}</strong>
          ) : (
            <Markup slack value={block.text} />
          )}
          <div className="pair">
            {parts(block.fields).map((field, at) => (
              <Markup key={at} slack value={field} />
            ))}
          </div>
          {parts([...parts(block.elements), block.accessory]).map((item, at) =>
            item.type === "button" ? <Pill key={at} text={item} /> : <Markup key={at} slack value={item} />,
          )}
        </div>
      ))}
      {parts(message.attachments).map((attachment, at) => (
        <blockquote key={at}>
          <strong>{textOf(attachment.title)}</strong>
          <Slack message={attachment} />
          <FactList list={attachment.fields} />
        </blockquote>
      ))}
    </>
  );
}

function Adaptive({ items }: { items: unknown }) {
  return parts(items).map((item, at) => (
    <div key={at}>
      {/^bolder$/i.test(textOf(item.weight)) ? <strong>{textOf(item)}</strong> : <Markup value={item} />}
      <FactList list={item.facts} />
      <Adaptive items={item.body ?? item.items ?? item.columns} />
      {parts(item.actions).map((action, at) => (
        <Pill key={at} text={action.title} />
      ))}
    </div>
  ));
}

function Discord({ message }: { message: Part }) {
  return (
    <>
      <Markup value={message.content} />
      {parts(message.embeds).map((embed, at) => (
        <blockquote key={at}>
          <strong>{textOf(embed.title)}</strong>
          <Markup value={embed.description} />
          <FactList list={embed.fields} />
        </blockquote>
      ))}
    </>
  );
}

export function ChatCard({ kind, body }: { kind: string; body: string }) {
  const [message] = parts([isJson(body) && JSON.parse(body)]);
  if (!message) return null;
  return (
    <figure className="chat" aria-label={`${brand(kind)} message`}>
      <img src={logo} alt="" />
      <div className="grow">
        <p>
          <b>Hookweir</b> <small>in {brand(kind)}</small>
        </p>
        {kind === "slack" && <Slack message={message} />}
        {kind === "discord" && <Discord message={message} />}
        {kind === "teams" && (
          <blockquote>
            <Adaptive items={parts(message.attachments).map(({ content }) => content)} />
          </blockquote>
        )}
      </div>
    </figure>
  );
}
