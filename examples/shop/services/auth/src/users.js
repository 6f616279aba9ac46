import { randomBytes, scryptSync, timingSafeEqual } from "node:crypto";

export class Users {
  #byEmail = new Map();

  register(email, password) {
    const salt = randomBytes(16);
    const id = `u-${this.#byEmail.size + 1}`;
    this.#byEmail.set(email, { id, email, salt, hash: scryptSync(password, salt, 32) });
  }

  /** The user with this email and password, or null. */
  authenticate(email, password) {
    const user = this.#byEmail.get(email);
    if (!user || typeof password !== "string") return null;
    return timingSafeEqual(user.hash, scryptSync(password, user.salt, 32)) ? user : null;
  }
}
