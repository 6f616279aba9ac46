import express from "express";
import { issueAccessToken } from "./token.service.js";
import { Users } from "./users.js";

const users = new Users();
users.register("demo@example.com", process.env.DEMO_PASSWORD);

const app = express();
app.use(express.json());

app.post("/login", (req, res) => {
  const user = users.authenticate(req.body?.email, req.body?.password);
  if (!user) return res.status(401).json({ error: "wrong email or password" });
  res.json({ access_token: issueAccessToken(user, process.env.JWT_SECRET) });
});

app.listen(4000);
