// An OpenID Connect provider for the tests of `bcs-client login` and of the console. It takes any name with any password.
// Arguments: its port, and how many seconds an ID token lasts. It reads server.crt and server.key.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { createRequire } from 'node:module';

// An import would not look in NODE_PATH.
const { Provider } = await import(createRequire(import.meta.url).resolve('oidc-provider'));
const [port, lifetime] = process.argv.slice(2).map(Number);

const provider = new Provider(`https://127.0.0.1:${port}`, {
  clients: [{
    client_id: 'bcs',
    application_type: 'native',
    token_endpoint_auth_method: 'none',
    redirect_uris: ['http://127.0.0.1/callback'],
    grant_types: ['authorization_code', 'refresh_token', 'urn:ietf:params:oauth:grant-type:device_code'],
  }],
  features: { deviceFlow: { enabled: true }, revocation: { enabled: true } },
  claims: { openid: ['sub'], groups: ['groups'] },
  conformIdTokenClaims: false,
  ttl: { IdToken: lifetime },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, groups: ['shop-team'] }) }),
});
// The gateway's port is not known when the provider starts, so the console may come back to any.
const { redirectUriAllowed } = provider.Client.prototype;
provider.Client.prototype.redirectUriAllowed = function (uri) {
  return /^https:\/\/127\.0\.0\.1:\d+\/console\/sign-in\/callback$/.test(uri) || redirectUriAllowed.call(this, uri);
};
provider.on('grant.success', (context) => console.log(`granted by ${context.oidc.params.grant_type}`));
provider.on('grant.revoked', () => console.log('session revoked'));

const identity = { cert: readFileSync('server.crt'), key: readFileSync('server.key') };
createServer(identity, provider.callback()).listen(port, '127.0.0.1', () => console.log('listening'));
