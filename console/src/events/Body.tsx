import { Download } from "lucide-react";
import { useMutation } from "@tanstack/react-query";
import { api, ok, type Api } from "../api/client";
import { Button } from "../ui/Button";
import { Payload } from "../ui/Payload";
import { Failure, Notice } from "../ui/States";

interface Props {
  label: string;
  id: string;
  /** Which delivery's body this is. Absent for the one that arrived. */
  delivery?: number;
  of: Pick<Api["EventSummary"], "body" | "body_base64" | "body_truncated">;
}

export function Body({ label, id, delivery, of: { body, body_base64, body_truncated } }: Props) {
  const download = useMutation({
    mutationFn: async () => {
      const blob = await ok(
        api.GET("/events/{id}/body", { params: { path: { id }, query: { delivery } }, parseAs: "blob" }),
      );
      const link = Object.assign(document.createElement("a"), {
        href: URL.createObjectURL(blob),
        download: `${id}.bin`,
      });
      link.click();
      setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
    },
  });
  if (body == null && !body_truncated) return <p className="muted">The body is not kept.</p>;
  return (
    <>
      {body_truncated && <Notice tone="info">This body is too large to show whole. The download has all of it.</Notice>}
      {body_base64 && <Notice tone="info">This body is not UTF-8 text. The download has its exact bytes.</Notice>}
      <Payload
        label={label}
        text={body ?? ""}
        actions={
          <Button
            look="quiet"
            icon={Download}
            label={`Download ${label}`}
            busy={download.isPending}
            onClick={() => download.mutate()}
          />
        }
      />
      <Failure error={download.error} />
    </>
  );
}
