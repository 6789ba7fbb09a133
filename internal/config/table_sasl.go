package config

func saslAreas() []area {
	return []area{
		{title: "SASL", status: StatusRefused, refusal: "this version has no SASL, so clients would not be authenticated", keys: []key{
			listKey("sasl.enabled.mechanisms", "GSSAPI", "Mechanisms on offer."),
			stringKey("sasl.mechanism.inter.broker.protocol", "GSSAPI", "Mechanism between brokers."),
			stringKey("sasl.mechanism.controller.protocol", "GSSAPI", "Mechanism toward controllers."),
			passwordKey("sasl.jaas.config", "Login module and its credentials."),
			intKey("sasl.server.max.receive.size", "524288", "Largest request before authentication."),
			classKey("sasl.server.callback.handler.class", unset, "Plugin that checks credentials."),
			classKey("sasl.client.callback.handler.class", unset, "Plugin that presents credentials."),
			longKey("connections.max.reauth.ms", "0", "Time after which a client must authenticate again."),
			intKey("connection.failed.authentication.delay.ms", "100", "Pause before closing on a failed login.").atLeast(0),
		}},
	}
}
