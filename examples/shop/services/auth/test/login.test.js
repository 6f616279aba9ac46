import assert from "node:assert/strict";
import { test } from "node:test";
import { issueAccessToken } from "../src/token.service.js";
import { Users } from "../src/users.js";

test("a token holds the registered claims", () => {
  const token = issueAccessToken({ id: "u-1", email: "demo@example.com" }, "test", 1_000_000);
  assert.deepEqual(JSON.parse(Buffer.from(token.split(".")[1], "base64url")), {
    iss: "shop-auth",
    sub: "u-1",
    email: "demo@example.com",
    iat: 1000,
    exp: 1900,
  });
});

test("only the right password logs in", () => {
  const users = new Users();
  users.register("demo@example.com", "right");
  assert.equal(users.authenticate("demo@example.com", "right").id, "u-1");
  assert.equal(users.authenticate("demo@example.com", "wrong"), null);
});
