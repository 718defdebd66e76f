import { X } from "lucide-react";
import { useEffect, useId, useRef, type ReactNode } from "react";
import { Button } from "./Button";
import { Failure } from "./States";

interface Props {
  title: ReactNode;
  onClose: () => void;
  look?: "wide" | "drawer";
  children: ReactNode;
}

/** Open for as long as it is rendered. The browser traps the focus and handles Escape. */
export function Dialog({ title, onClose, look, children }: Props) {
  const box = useRef<HTMLDialogElement>(null);
  const id = useId();
  useEffect(() => {
    const [dialog, opener] = [box.current!, document.activeElement];
    dialog.showModal();
    dialog.querySelector<HTMLElement>("form :is(input, select, textarea):enabled")?.focus();
    return () => {
      dialog.close();
      if (opener instanceof HTMLElement) opener.focus();
    };
  }, []);
  return (
    <dialog
      ref={box}
      className={look}
      aria-labelledby={id}
      onCancel={(event) => {
        event.preventDefault();
        event.stopPropagation();
        onClose();
      }}
      onMouseDown={(event) => look === "drawer" && event.target === box.current && onClose()}
    >
      <header className="row">
        <h2 id={id} className="grow row">
          {title}
        </h2>
        <Button look="quiet" icon={X} label="Close" onClick={onClose} />
      </header>
      <div className="dialog-body stack">{children}</div>
    </dialog>
  );
}

interface FormProps extends Props {
  submit: string;
  onSubmit: () => void;
  state?: { isPending: boolean; error: Error | null };
  danger?: boolean;
  disabled?: boolean;
}

export function FormDialog({ submit, onSubmit, state, danger, disabled, children, ...dialog }: FormProps) {
  return (
    <Dialog {...dialog}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          event.stopPropagation();
          onSubmit();
        }}
      >
        {children}
        <Failure error={state?.error ?? null} />
        <footer className="row end">
          <Button onClick={dialog.onClose}>Cancel</Button>
          <Button type="submit" look={danger ? "danger" : "primary"} busy={state?.isPending} disabled={disabled}>
            {submit}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}
