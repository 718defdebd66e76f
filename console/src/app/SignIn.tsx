import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api, ok } from "../api/client";
import { signIn } from "../api/session";
import logo from "../logo.svg";
import { Button } from "../ui/Button";
import { Checkbox, Input } from "../ui/Fields";
import { useTitle } from "../ui/Layout";
import { Failure } from "../ui/States";

async function check(token: string) {
  const answer = /^[ -~]+$/.test(token) && (await api.GET("/me", { headers: { authorization: `Bearer ${token}` } }));
  if (!answer || answer.response.status === 401)
    throw new Error("That token is not valid here. It may have been revoked.");
  await ok(Promise.resolve(answer));
}

export function SignIn() {
  useTitle("Sign in");
  const [token, setToken] = useState("");
  const [remember, setRemember] = useState(false);
  const attempt = useMutation({ mutationFn: check, onSuccess: (_, valid) => signIn(valid, remember) });
  return (
    <main className="sign-in">
      <form
        className="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          attempt.mutate(token.trim());
        }}
      >
        <img src={logo} alt="" />
        <div>
          <h1>Sign in to Hookweir</h1>
          <p className="muted">See every event, and draw the rules.</p>
        </div>
        <Input
          label="Token"
          type="password"
          autoComplete="current-password"
          required
          autoFocus
          value={token}
          onChange={setToken}
          hint={
            <>
              <code>hookweir serve</code> prints one on its first start. On AWS it is in the secret that the stack’s{" "}
              <code>AdminTokenSecretArn</code> names.
            </>
          }
        />
        <Checkbox label="Stay signed in on this device" value={remember} onChange={setRemember} />
        <Failure error={attempt.error} />
        <Button type="submit" look="primary" busy={attempt.isPending}>
          Sign in
        </Button>
      </form>
    </main>
  );
}
