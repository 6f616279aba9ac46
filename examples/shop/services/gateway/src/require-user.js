import { verifyToken } from "./jwt.js";

/** Middleware that lets only signed-in users through, by the token that auth gave them. */
export function requireUser(secret, clock = Date.now) {
  return (req, res, next) => {
    const token = (req.headers.authorization ?? "").replace(/^Bearer /, "");
    const claims = verifyToken(token, secret, clock());
    if (!claims || !claims.user_id) {
      return res.status(401).json({ error: "please sign in" });
    }
    req.user = { id: claims.user_id, email: claims.email };
    next();
  };
}
