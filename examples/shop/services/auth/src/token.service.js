import { createHmac } from "node:crypto";

const LIFETIME_SECONDS = 15 * 60;

const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");

/** Signs a short-lived JWT for a user who has just logged in. */
export function issueAccessToken(user, secret, now = Date.now()) {
  const issuedAt = Math.floor(now / 1000);
  const claims = {
    iss: "shop-auth",
    sub: user.id,
    email: user.email,
    iat: issuedAt,
    exp: issuedAt + LIFETIME_SECONDS,
  };
  const body = `${encode({ alg: "HS256", typ: "JWT" })}.${encode(claims)}`;
  return `${body}.${createHmac("sha256", secret).update(body).digest("base64url")}`;
}
