package config

func tokenAreas() []area {
	return []area{
		{title: "Delegation tokens", status: StatusRefused, refusal: "this version has no SASL, so clients would not be authenticated", keys: []key{
			passwordKey("delegation.token.secret.key", "Secret that signs delegation tokens."),
			longKey("delegation.token.max.lifetime.ms", "604800000", "Longest life of a delegation token.").atLeast(1),
			longKey("delegation.token.expiry.time.ms", "86400000", "Life of a delegation token between renewals.").atLeast(1),
			longKey("delegation.token.expiry.check.interval.ms", "3600000", "Period of the search for expired tokens.").atLeast(1),
		}},
	}
}
