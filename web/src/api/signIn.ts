import { create } from "zustand";

// Session storage, so that the token goes when the tab closes.
const tokenKey = "garnish-token";

export const useSignIn = create(() => ({ refused: false }));

export const storedToken = (): string | null => sessionStorage.getItem(tokenKey);

export function signIn(token: string) {
  sessionStorage.setItem(tokenKey, token);
  useSignIn.setState({ refused: false });
}

export function signOut() {
  sessionStorage.removeItem(tokenKey);
  location.assign("/");
}
