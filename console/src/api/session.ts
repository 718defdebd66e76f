import { createStore } from "../lib/store";

export interface Session {
  token: string;
  /** The account that an admin is acting in, if not the token's own. */
  account?: string;
}

const KEY = "hookweir.token";
const token = sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);

export const session = createStore<Session | null>(token ? { token } : null);

export function signIn(token: string, remember: boolean) {
  (remember ? localStorage : sessionStorage).setItem(KEY, token);
  session.set({ token });
}

export function signOut() {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
  session.set(null);
}

export function actIn(account: string | undefined) {
  const current = session.get();
  if (current) session.set({ ...current, account });
}
