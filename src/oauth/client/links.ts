import { defaultFetch } from '../../common/fetch.js';
import { type Records, records } from '../store/records.js';
import { digest, type Sealer } from '../store/sealer.js';
import type { OAuthStore } from '../store/store.js';
import { Account, GRANT_MS, withoutTokens } from './account.js';
import { SignInError } from './errors.js';
import { type Authorization, type Grant, Grants } from './grants.js';
import { type Fetch, OAuthHttp } from './http.js';
import type { OAuthClientOptions } from './options.js';

/** How long a user has to open a link, and then to confirm it. */
const LINK_MS = 10 * 60_000;
const MAX_WRONG_CODES = 5;
/** Crockford's base 32, which has no characters that look alike. */
const ALPHABET = '0123456789ABCDEFGHJKMNPQRSTVWXYZ';

/** A link in progress. It has `authorization` until the callback, and then `grant` and `code`. */
interface PendingLink {
  readonly authorization?: Authorization;
  readonly grant?: Grant;
  readonly code?: string;
  readonly wrongCodes?: number;
}

/**
 * Links a gateway's users to their accounts at one upstream.
 *
 * A browser carries no token of the gateway's, so the callback cannot tell who has opened a link. It therefore links
 * nothing, and shows a confirmation code. The caller who was given the link must send that code through MCP.
 */
export class Links {
  private readonly grants: Grants;
  private readonly stored: Records<Grant>;
  /** One for each user at most. */
  private readonly pending: Records<PendingLink>;

  constructor(
    private readonly url: string,
    private readonly options: OAuthClientOptions & { readonly callbackUrl: string; readonly store: OAuthStore },
    sealer: Sealer,
    fetch: Fetch = defaultFetch,
  ) {
    const { store } = options;
    this.grants = new Grants(new OAuthHttp(new URL(url), fetch), options);
    this.stored = records(store, sealer, 'account', GRANT_MS);
    this.pending = records(store, sealer, 'link', LINK_MS);
  }

  account(subject: string): Account {
    return new Account(this.grants, this.stored, this.idOf(subject));
  }

  async tokenOf(subject: string): Promise<string | undefined> {
    return (await this.account(subject).grant())?.accessToken;
  }

  /** Sends requests as this user. If a refresh does not help, it rejects with `notLinked()`. */
  fetchFor(subject: string): Fetch {
    const account = this.account(subject);
    return (url, init) =>
      account.fetch(url, init, async ({ stepUp }, refused) => {
        if (stepUp) throw this.notLinked();
        // The user may have linked the account while the request was under way.
        const newer = await account.replacementOf(refused);
        if (newer) return newer;
        const dropped = (now?: Grant): Grant | undefined =>
          now?.accessToken && now.accessToken === refused?.accessToken ? withoutTokens(now) : now;
        await this.stored.update(this.idOf(subject), dropped);
        throw this.notLinked();
      });
  }

  notLinked(): Error {
    return new SignInError('The caller must link an account.');
  }

  /** Resolves with the page for the user to open. Calls that need a link at the same time get the same one. */
  async begin(subject: string): Promise<string> {
    const id = await digest(this.idOf(subject));
    const open = (await this.pending.get(id))?.authorization;
    if (open) return open.page;
    const account = this.account(subject);
    const [challenge, before] = await Promise.all([account.probe(), account.grant()]);
    const state = `${id}.${crypto.randomUUID()}`;
    const authorization = await this.grants.begin(challenge, before, this.options.callbackUrl, state);
    const link = await this.pending.update(id, (now) => (now?.authorization ? now : { authorization }));
    return link!.authorization!.page;
  }

  /** Redeems the redirect's code. Resolves with the confirmation code, or `undefined` if no link waits for it. */
  async receive(redirect: URL): Promise<string | undefined> {
    const state = redirect.searchParams.get('state') ?? '';
    const [id = ''] = state.split('.');
    let taken: Authorization | undefined;
    await this.pending.update(id, (now) => {
      taken = now?.authorization?.state === state ? now.authorization : undefined;
      return taken ? undefined : now;
    });
    if (!taken) return undefined;
    const grant = await this.grants.finish(taken, redirect);
    const code = [...crypto.getRandomValues(new Uint8Array(8))].map((byte) => ALPHABET[byte % 32]).join('');
    await this.pending.update(id, () => ({ grant, code }));
    return `${code.slice(0, 4)}-${code.slice(4)}`;
  }

  /** Resolves with whether the code is that of this user's own link. If so, the account is now linked. */
  async confirm(subject: string, given: string): Promise<boolean> {
    const code = given.toUpperCase().replace(/[\s-]/g, '');
    let confirmed: Grant | undefined;
    await this.pending.update(await digest(this.idOf(subject)), (now) => {
      confirmed = now?.code === code ? now.grant : undefined;
      if (!now?.grant) return now;
      const wrongCodes = (now.wrongCodes ?? 0) + 1;
      return confirmed || wrongCodes === MAX_WRONG_CODES ? undefined : { ...now, wrongCodes };
    });
    if (confirmed) await this.account(subject).save(confirmed);
    return confirmed !== undefined;
  }

  private idOf(subject: string): string {
    return JSON.stringify([this.url, subject]);
  }
}
