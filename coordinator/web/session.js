// Signing in and out.

const LEAVING = "mmt-signing-out";

/** Gives the problem, if there is one. */
export async function signIn(token) {
  const headers = { Authorization: `Bearer ${token.trim()}` };
  const response = await fetch("session", { method: "POST", headers }).catch(() => null);
  if (response?.ok) return localStorage.removeItem(LEAVING);
  return response ? "That is not a valid token." : "Cannot send that token.";
}

// Only the coordinator can end a session. The wish is kept until it has, even if the page is closed.
export const beginSignOut = () => localStorage.setItem(LEAVING, "yes");
export const isSigningOut = () => localStorage.getItem(LEAVING) !== null;

export async function finishSignOut() {
  if (!isSigningOut()) return;
  const response = await fetch("session", { method: "DELETE" });
  if (!response.ok) throw new Error(await response.text());
  localStorage.removeItem(LEAVING);
}
