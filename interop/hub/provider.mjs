// A real OpenID provider with one client, and a visitor who signs in at it.
import assert from "node:assert/strict";
import { generateKeyPairSync, randomUUID } from "node:crypto";
// @ts-expect-error It comes without types.
import Provider from "oidc-provider";
import { listen } from "./support.mjs";

export const CLIENT = { id: "cairn-hub", secret: "the-hubs-client-secret" };
const MOST_REDIRECTS = 20;

/**
 * An account's name is its e-mail address, which counts as verified unless it starts with `unverified`.
 * @param {string} callback
 * @param {object} settings
 */
export async function startProvider(callback, settings = {}) {
  /** @type {import("node:http").RequestListener[]} */
  const generations = [];
  let keysFrom = 0;
  const server = await listen((request, response) =>
    generations[request.url === "/jwks" ? keysFrom : generations.length - 1](request, response),
  );
  /** Signs with a new key from now on. */
  function rotate({ publish = true } = {}) {
    const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
    const provider = new Provider(server.url, {
      clients: [{ client_id: CLIENT.id, client_secret: CLIENT.secret, redirect_uris: [callback] }],
      jwks: { keys: [{ ...key, kid: randomUUID() }] },
      cookies: { keys: ["the-providers-cookie-key"] },
      pkce: { required: () => true },
      claims: { openid: ["sub"], email: ["email", "email_verified"] },
      ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
      /** @type {(context: unknown, name: string) => object} */
      findAccount: (_context, name) => ({
        accountId: name,
        claims: () => ({ sub: name, email: name, email_verified: !name.startsWith("unverified") }),
      }),
      ...settings,
    });
    // Its forms would have a browser fetch a font from the internet.
    provider.use(async (/** @type {{ body: unknown }} */ context, /** @type {() => Promise<void>} */ next) => {
      await next();
      if (typeof context.body === "string") context.body = context.body.replaceAll(/@import url\(.*?\);/g, "");
    });
    generations.push(provider.callback());
    if (publish) keysFrom = generations.length - 1;
  }
  rotate();
  return { ...server, rotate };
}

/** Keeps cookies and follows redirects as a browser does, but never lets a cookie expire. */
export class Visitor {
  /** @type {Map<string, string>} */
  cookies = new Map();

  /**
   * One request.
   * @param {string} url
   * @param {Record<string, string>} [form]
   */
  async ask(url, form) {
    const cookie = [...this.cookies].map((pair) => pair.join("=")).join("; ");
    const post = form && { method: "POST", body: new URLSearchParams(form) };
    const response = await fetch(url, { headers: { accept: "text/html", cookie }, redirect: "manual", ...post });
    for (const line of response.headers.getSetCookie()) {
      const [, name, value] = line.match(/^(.*?)=([^;]*)/) ?? [];
      if (value && !line.includes("Max-Age=0")) this.cookies.set(name, value);
      else this.cookies.delete(name);
    }
    const location = response.headers.get("location");
    const next = location ? new URL(location, url).href : undefined;
    return { url, next, status: response.status, headers: response.headers, text: await response.text() };
  }

  /**
   * Goes as far as it can, or until the next address holds `stopAt`. With an `account` it fills in the provider's forms.
   * @param {string} url
   * @param {{ account?: string, stopAt?: string }} options
   */
  async open(url, { account, stopAt } = {}) {
    let page = await this.ask(url);
    for (let step = 0; step < MOST_REDIRECTS; step++) {
      const prompt = page.text.match(/name="prompt" value="(\w+)"/)?.[1];
      if (page.next && !(stopAt && page.next.includes(stopAt))) page = await this.ask(page.next);
      else if (prompt && account) page = await this.ask(page.url, { prompt, login: account, password: "any" });
      else return page;
    }
    return assert.fail(`${url} redirects without end`);
  }
}
