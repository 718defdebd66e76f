import type { Api } from "../api/client";
import { MISSES } from "../lib/format";
import { Message, Notice } from "../ui/States";

/** The event as a call: its endpoint, how it missed, and what a branch answers. */
export function Call({ call: { endpoint, miss, errors = [], reply } }: { call: Api["CallView"] }) {
  if (!endpoint && !miss && !reply) return null;
  return (
    <section className="call stack tight" aria-label="Call">
      {endpoint && (
        <p>
          <span className="muted">Endpoint</span> <code>{endpoint}</code>
        </p>
      )}
      {miss && (
        <Notice tone="warn">
          {MISSES[miss]}
          {errors.map(({ path, message }, at) => (
            <p key={at}>
              <code>{path}</code>: {message}
            </p>
          ))}
        </Notice>
      )}
      {reply && (
        <div className="attempt">
          <div className="row wrap">
            {reply.status && (
              <span className={`badge ${reply.status < 400 ? "good" : "bad"}`}>HTTP {reply.status}</span>
            )}
            <span>
              {reply.passes_on ? "The destination’s reply, via" : "Reply from"} {reply.branch}
            </span>
            <small>{reply.content_type}</small>
          </div>
          {reply.error && (
            <Notice tone="bad">
              <Message text={reply.error} />
            </Notice>
          )}
          {reply.body && (
            <pre role="group" aria-label="Reply" tabIndex={0}>
              {reply.body}
            </pre>
          )}
        </div>
      )}
    </section>
  );
}
