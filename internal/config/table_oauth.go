package config

const oauthPackage = "org.apache.kafka.common.security.oauthbearer."

func oauthAreas() []area {
	const urlForm = "https, http or file URL"
	keys := []key{
		intKey("sasl.login.connect.timeout.ms", unset, "Time-out for dialling the identity provider.").atLeast(1),
		intKey("sasl.login.read.timeout.ms", unset, "Time-out for the identity provider's reply.").atLeast(1),
		longKey("sasl.login.retry.backoff.ms", "100", "First pause after a failed login.").atLeast(1),
		longKey("sasl.login.retry.backoff.max.ms", "10000", "Longest pause after a failed login.").atLeast(1),
		doubleKey("sasl.login.refresh.window.factor", "0.8", "Share of a credential's life before renewal.").between(0, 1),
		doubleKey("sasl.login.refresh.window.jitter", "0.05", "Random addition to the time of renewal.").between(0, 1),
		shortKey("sasl.login.refresh.min.period.seconds", "60", "Least time between renewals.").atLeast(0),
		shortKey("sasl.login.refresh.buffer.seconds", "300", "Margin between renewal and expiry.").atLeast(0),
		stringKey("sasl.oauthbearer.token.endpoint.url", unset, "Where tokens come from.").shaped(urlForm, checkProviderURL),
		stringKey("sasl.oauthbearer.scope", unset, "Scope asked for in tokens."),
		stringKey("sasl.oauthbearer.client.credentials.client.id", unset, "Client id at the identity provider."),
		passwordKey("sasl.oauthbearer.client.credentials.client.secret", "Client secret at the identity provider."),
		boolKey("sasl.oauthbearer.header.urlencode", "false", "Escape the client id and secret as RFC 6749 asks.").unlisted(),
		classKey("sasl.oauthbearer.jwt.retriever.class", oauthPackage+"DefaultJwtRetriever", "How tokens are got.").
			oneOf(oauthPackage+string(GrantByURL), oauthPackage+string(GrantFile), oauthPackage+string(GrantClientCredentials), oauthPackage+string(GrantJWTBearer)),
		stringKey("sasl.oauthbearer.jwks.endpoint.url", unset, "Where signing keys come from.").shaped(urlForm, checkProviderURL),
		longKey("sasl.oauthbearer.jwks.endpoint.refresh.ms", "3600000", "Period of reloading signing keys.").atLeast(1),
		longKey("sasl.oauthbearer.jwks.endpoint.retry.backoff.ms", "100", "First pause after failing to load signing keys.").atLeast(1),
		longKey("sasl.oauthbearer.jwks.endpoint.retry.backoff.max.ms", "10000", "Longest pause after failing to load signing keys.").atLeast(1),
		listKey("sasl.oauthbearer.expected.audience", "", "Audiences that a token may name."),
		stringKey("sasl.oauthbearer.expected.issuer", unset, "Issuer that a token must name."),
		intKey("sasl.oauthbearer.clock.skew.seconds", "30", "Tolerance for a token's times.").atLeast(0),
		stringKey("sasl.oauthbearer.scope.claim.name", "scope", "Claim that holds the scope."),
		stringKey("sasl.oauthbearer.sub.claim.name", "sub", "Claim that holds the subject."),
		stringKey("sasl.oauthbearer.assertion.algorithm", "RS256", "Signature of assertions.").oneOf("RS256", "ES256"),
		stringKey("sasl.oauthbearer.assertion.file", unset, "Path of a ready assertion."),
		stringKey("sasl.oauthbearer.assertion.template.file", unset, "Path of an assertion template."),
		stringKey("sasl.oauthbearer.assertion.private.key.file", unset, "Path of the key that signs assertions."),
		passwordKey("sasl.oauthbearer.assertion.private.key.passphrase", "Password of the key that signs assertions."),
		stringKey("sasl.oauthbearer.assertion.claim.aud", unset, "Audience of assertions."),
		stringKey("sasl.oauthbearer.assertion.claim.iss", unset, "Issuer of assertions."),
		stringKey("sasl.oauthbearer.assertion.claim.sub", unset, "Subject of assertions."),
		intKey("sasl.oauthbearer.assertion.claim.exp.seconds", "300", "Life of an assertion.").between(0, 86400),
		intKey("sasl.oauthbearer.assertion.claim.nbf.seconds", "60", "How far an assertion is backdated.").between(0, 3600),
		boolKey("sasl.oauthbearer.assertion.claim.jti.include", "false", "Give each assertion an id."),
	}
	for i, k := range keys {
		keys[i] = k.byListener()
	}
	return []area{
		{title: "OAuth", status: StatusHonoured, keys: keys},
		// Any other class might check more than we do, so it is not among the choices.
		{title: "OAuth plugins", status: StatusIgnored, keys: []key{
			classKey("sasl.login.callback.handler.class", unset, "Kafka's OAuth login, which is built in.").
				oneOf(oauthPackage+"OAuthBearerLoginCallbackHandler", oauthPackage+"secured.OAuthBearerLoginCallbackHandler").byListener(),
			classKey("sasl.oauthbearer.jwt.validator.class", oauthPackage+"DefaultJwtValidator", "Kafka's check of tokens, which is built in.").
				oneOf(oauthPackage+"DefaultJwtValidator", oauthPackage+"BrokerJwtValidator", oauthPackage+"ClientJwtValidator").byListener(),
		}},
		{title: "Login plugins", status: StatusRefused, refusal: "Klamm cannot load Java classes; its logins are built in", keys: []key{
			classKey("sasl.login.class", unset, "Plugin that logs in."),
		}},
	}
}
