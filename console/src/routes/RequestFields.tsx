import { Input, Select, TextArea } from "../ui/Fields";

export const METHODS = ["POST", "GET", "PUT", "PATCH", "DELETE"].map((method) => [method, method] as const);
export const BLANK_REQUEST = { method: "POST", target: "", body: "" };
type Typed = typeof BLANK_REQUEST;

/** As the API takes it for a preview or a run. */
export function requestOf({ method, target, body }: Typed) {
  const [path = "", ...query] = target.trim().split("?");
  const headers = /^\s*[{[]/.test(body) ? { "content-type": "application/json" } : undefined;
  return { method, path: path.replace(/^\/?(?=.)/, "/"), query: query.join("?"), body, headers };
}

interface Props {
  label: string;
  placeholder: string;
  value: Typed;
  onChange: (value: Typed) => void;
}

export function RequestFields({ label, placeholder, value, onChange }: Props) {
  const bound = (key: keyof Typed) => ({
    bare: true,
    value: value[key],
    onChange: (text: string) => onChange({ ...value, [key]: text }),
  });
  return (
    <>
      <div className="request-line">
        <Select label="Request method" options={METHODS} {...bound("method")} />
        <Input label="Request path" placeholder="/path?query" {...bound("target")} />
      </div>
      <TextArea label={label} placeholder={placeholder} {...bound("body")} />
    </>
  );
}
