import { ShieldAlert, ShieldCheck } from "lucide-react";
import { sentence } from "../lib/format";

export type Tone = "good" | "warn" | "bad" | "idle" | "info";

// Of events, routes and connections. Any other is grey.
const TONES: Record<string, Tone> = {
  delivered: "good",
  active: "good",
  healthy: "good",
  retrying: "warn",
  failing: "warn",
  failed: "bad",
  rejected: "bad",
  breaker_open: "bad",
  queued: "info",
};

export function Status({ of }: { of: string }) {
  return <span className={`badge dot ${TONES[of] ?? "idle"}`}>{sentence(of)}</span>;
}

export function Verified({ is }: { is: boolean }) {
  return is ? (
    <span className="badge idle">
      <ShieldCheck />
      Verified
    </span>
  ) : (
    <span className="badge warn" title="No secret is set, so anyone who has the URL can send events.">
      <ShieldAlert />
      Unverified
    </span>
  );
}
