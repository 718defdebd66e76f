import { CircleAlert, CircleCheck } from "lucide-react";
import { useEffect, useRef } from "react";
import { createStore } from "../lib/store";

const toasts = createStore<{ id: number; text: string; tone: "good" | "bad" }[]>([]);
let lastId = 0;

export function toast(text: string, tone: "good" | "bad" = "good") {
  const id = ++lastId;
  toasts.set([...toasts.get().slice(-2), { id, text, tone }]);
  setTimeout(() => toasts.set(toasts.get().filter((shown) => shown.id !== id)), tone === "bad" ? 9000 : 3500);
}

export function Toasts() {
  const shown = toasts.useValue();
  const box = useRef<HTMLDivElement>(null);
  // Shown anew each time, which lifts it above any dialog that has opened since.
  useEffect(() => {
    box.current?.togglePopover(false);
    box.current?.togglePopover(true);
  }, [shown]);
  return (
    <div ref={box} popover="manual" className="toasts" role="status">
      {shown.map(({ id, text, tone }) => (
        <p key={id} className={`toast ${tone}`}>
          {tone === "bad" ? <CircleAlert /> : <CircleCheck />}
          {text}
        </p>
      ))}
    </div>
  );
}
