import { createHmac, timingSafeEqual } from "node:crypto";

/** The claims of a well-signed JWT that has not expired, or null. */
export function verifyToken(token, secret, now = Date.now()) {
  const [header, body, signature = ""] = token.split(".");
  const expected = createHmac("sha256", secret).update(`${header}.${body}`).digest();
  const given = Buffer.from(signature, "base64url");
  if (given.length !== expected.length || !timingSafeEqual(given, expected)) return null;
  const claims = JSON.parse(Buffer.from(body, "base64url"));
  return claims.exp * 1000 > now ? claims : null;
}
