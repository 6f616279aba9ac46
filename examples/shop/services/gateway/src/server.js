import express from "express";
import { requireUser } from "./require-user.js";

const AUTH_URL = process.env.AUTH_URL ?? "http://auth:4000";
const ORDERS_URL = process.env.ORDERS_URL ?? "http://orders:5000";

const app = express();
const signedIn = requireUser(process.env.JWT_SECRET);
app.use(express.json());

const headers = (req) => ({
  "content-type": "application/json",
  authorization: req.headers.authorization ?? "",
});

async function relay(upstream, res) {
  res.status(upstream.status).json(await upstream.json());
}

app.post("/api/login", async (req, res) => {
  const body = JSON.stringify(req.body);
  await relay(await fetch(`${AUTH_URL}/login`, { method: "POST", headers: headers(req), body }), res);
});

app.get("/api/me", signedIn, (req, res) => res.json(req.user));

app.get("/api/orders", signedIn, async (req, res) => {
  await relay(await fetch(`${ORDERS_URL}/orders`, { headers: headers(req) }), res);
});

app.post("/api/orders", signedIn, async (req, res) => {
  const body = JSON.stringify(req.body);
  await relay(await fetch(`${ORDERS_URL}/orders`, { method: "POST", headers: headers(req), body }), res);
});

app.listen(8080);
