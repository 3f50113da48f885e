export type { OAuthStore } from './store/store.js';
export { oauthFetch, type OAuthFetch, type OAuthFetchOptions } from './client/oauth-fetch.js';
export { github, type GitHubOptions } from './server/github.js';
export { type OAuthProxy, oauthProxy } from './server/oauth-proxy.js';
export type { OpenIdProvider } from './server/openid.js';
export type { OAuthProvider } from './server/provider.js';
export type { OAuthUser } from './server/user.js';
