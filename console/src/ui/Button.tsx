import { Check, Copy, LoaderCircle, type LucideIcon } from "lucide-react";
import { useState, type ComponentProps } from "react";
import { toast } from "./Toasts";

interface Props extends ComponentProps<"button"> {
  look?: "primary" | "danger" | "quiet";
  icon?: LucideIcon;
  /** Names a button that shows only its icon. */
  label?: string;
  busy?: boolean;
}

export function Button({ look, icon: Icon, label, busy, disabled, children, ...rest }: Props) {
  return (
    <button
      type="button"
      className={`button ${look ?? ""} ${children ? "" : "square"}`}
      aria-label={label}
      title={label}
      disabled={disabled || busy}
      {...rest}
    >
      {busy ? <LoaderCircle className="spin" /> : Icon && <Icon />}
      {children}
    </button>
  );
}

/** Pages served over plain HTTP from another machine have no `navigator.clipboard`. */
async function writeClipboard(text: string) {
  if (isSecureContext) return navigator.clipboard.writeText(text);
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  if (!document.execCommand("copy")) throw new Error("refused");
}

export function CopyButton({ text, ...rest }: Props & { text: () => string }) {
  const [copied, setCopied] = useState(false);
  const copy = () =>
    writeClipboard(text()).then(
      () => {
        setCopied(true);
        setTimeout(() => setCopied(false), 1500);
      },
      () => toast("The browser did not allow copying.", "bad"),
    );
  return <Button icon={copied ? Check : Copy} onClick={() => void copy()} {...rest} />;
}

export function CopyField({ value, label }: { value: string; label: string }) {
  return (
    <div className="copy-field">
      <input readOnly aria-label={label} value={value} onFocus={(event) => event.target.select()} />
      <CopyButton look="quiet" label={`Copy ${label}`} text={() => value} />
    </div>
  );
}
