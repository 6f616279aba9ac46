import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { test } from "node:test";
import { requireUser } from "../src/require-user.js";

// What auth 2.0 puts in a token.
const CLAIMS = { iss: "shop-auth", sub: "u-1", email: "demo@example.com", iat: 1000, exp: 1900 };

function call({ secret = "test", seconds = 1500 } = {}) {
  const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
  const body = `${encode({ alg: "HS256", typ: "JWT" })}.${encode(CLAIMS)}`;
  const token = `${body}.${createHmac("sha256", secret).update(body).digest("base64url")}`;
  const req = { headers: { authorization: `Bearer ${token}` } };
  let status = 200;
  const res = { status: (code) => ((status = code), res), json: () => {} };
  requireUser("test", () => seconds * 1000)(req, res, () => {});
  return { status, user: req.user };
}

test("a signed-in user gets through", () => {
  assert.deepEqual(call(), { status: 200, user: { id: "u-1", email: "demo@example.com" } });
});

test("a forged token is refused", () => {
  assert.equal(call({ secret: "other" }).status, 401);
});

test("an expired token is refused", () => {
  assert.equal(call({ seconds: 2000 }).status, 401);
});
