package config

func tlsAreas() []area {
	return []area{
		{title: "TLS", status: StatusRefused, refusal: "this version has no TLS, so connections would not be protected", keys: []key{
			stringKey("security.inter.broker.protocol", "PLAINTEXT", "Protection of traffic between brokers."),
			stringKey("ssl.client.auth", "none", "Whether clients must show a certificate.").oneOf("none", "requested", "required").anyCase(),
			stringKey("ssl.principal.mapping.rules", "DEFAULT", "How a certificate's subject becomes a principal."),
			boolKey("ssl.allow.dn.changes", "false", "Accept a new certificate with another subject."),
			boolKey("ssl.allow.san.changes", "false", "Accept a new certificate with other host names."),
			stringKey("ssl.protocol", "TLSv1.3", "Preferred TLS version."),
			listKey("ssl.enabled.protocols", "TLSv1.2,TLSv1.3", "Allowed TLS versions."),
			listKey("ssl.cipher.suites", "", "Allowed ciphers."),
			stringKey("ssl.provider", unset, "Java provider of TLS."),
			classKey("ssl.engine.factory.class", unset, "Plugin that sets up TLS."),
			stringKey("ssl.endpoint.identification.algorithm", "https", "How a peer's host name is checked."),
			stringKey("ssl.secure.random.implementation", unset, "Source of randomness."),
			passwordKey("ssl.key.password", "Password of the private key."),
			stringKey("ssl.keymanager.algorithm", "SunX509", "How the node's key is chosen."),
			stringKey("ssl.keystore.type", "JKS", "Format of the key store."),
			stringKey("ssl.keystore.location", unset, "Path of the key store."),
			passwordKey("ssl.keystore.password", "Password of the key store."),
			passwordKey("ssl.keystore.key", "Private key as PEM."),
			passwordKey("ssl.keystore.certificate.chain", "Certificates of the node as PEM."),
			stringKey("ssl.trustmanager.algorithm", "PKIX", "How certificates are verified."),
			stringKey("ssl.truststore.type", "JKS", "Format of the trust store."),
			stringKey("ssl.truststore.location", unset, "Path of the trust store."),
			passwordKey("ssl.truststore.password", "Password of the trust store."),
			passwordKey("ssl.truststore.certificates", "Trusted certificates as PEM."),
		}},
	}
}
