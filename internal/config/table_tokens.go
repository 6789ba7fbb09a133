package config

func tokenAreas() []area {
	return []area{
		{title: "Delegation tokens", status: StatusHonoured, keys: []key{
			passwordKey("delegation.token.secret.key", "The secret that signs delegation tokens, the same on every node. Without it there are none."),
			longKey("delegation.token.max.lifetime.ms", "604800000", "The longest life of a delegation token.").atLeast(1),
			longKey("delegation.token.expiry.time.ms", "86400000", "The life of a delegation token between renewals.").atLeast(1),
			longKey("delegation.token.expiry.check.interval.ms", "3600000", "How often expired tokens are removed.").atLeast(1),
		}},
	}
}
