package config

func saslAreas() []area {
	const security = "org.apache.kafka.common.security."
	return []area{
		{title: "SASL", status: StatusHonoured, keys: []key{
			listKey("sasl.enabled.mechanisms", MechanismGSSAPI, "The mechanisms that a SASL listener offers.").oneOf(mechanisms...).byListener(),
			stringKey("sasl.mechanism.inter.broker.protocol", MechanismGSSAPI, "The mechanism with which brokers log in to each other.").oneOf(mechanisms...),
			stringKey("sasl.mechanism.controller.protocol", MechanismGSSAPI, "The mechanism with which nodes log in to controllers.").oneOf(mechanisms...),
			passwordKey(jaasKey, "A login module with its options, usually set as listener.name.LISTENER.MECHANISM.sasl.jaas.config.").
				shaped("MODULE required NAME=\"VALUE\" ...;", checkJAAS).byListener(),
			stringKey(jaasFileKey, unset, "A JAAS file with KafkaServer sections. If unset, it is the one that -Djava.security.auth.login.config names in KAFKA_OPTS."),
			passwordKey(seedsKey, "The SCRAM users of a cluster that has never had any. Set it alike on every node.").
				shaped("SCRAM-SHA-256=[name=NAME,password=PASSWORD],...", checkSeeds),
			intKey("sasl.server.max.receive.size", "524288", "The largest request from a client that has not logged in.").atLeast(1).byListener(),
			longKey("connections.max.reauth.ms", "0", "The time after which a client must log in again, or 0 for never.").byListener(),
			intKey("connection.failed.authentication.delay.ms", "100", "The pause before a failed login is answered.").atLeast(0).byListener(),
		}},
		// Any other class might check more than we do, so it is not among the choices.
		{title: "SASL plugins", status: StatusIgnored, keys: []key{
			classKey("sasl.server.callback.handler.class", unset, "One of Kafka's own checks of credentials, which are built in.").oneOf(
				security+"plain.internals.PlainServerCallbackHandler", security+"scram.internals.ScramServerCallbackHandler",
				security+"authenticator.SaslServerCallbackHandler", security+"oauthbearer.OAuthBearerValidatorCallbackHandler",
				security+"oauthbearer.secured.OAuthBearerValidatorCallbackHandler").byListener(),
			classKey("sasl.client.callback.handler.class", unset, "One of Kafka's own ways to present credentials, which are built in.").oneOf(
				security+"authenticator.SaslClientCallbackHandler", security+"kerberos.KerberosClientCallbackHandler",
				security+"oauthbearer.internals.OAuthBearerSaslClientCallbackHandler").byListener(),
		}},
	}
}
