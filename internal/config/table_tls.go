package config

func tlsAreas() []area {
	// Stores can be replaced while the node runs, for one listener of one node.
	store := func(k key) key { return k.byListener().dynamic(listenerOnly) }
	format := func(name, doc string) key {
		return store(stringKey(name, StoreJKS, doc).oneOf(StoreJKS, StorePKCS12, StorePEM).anyCase())
	}
	return []area{
		{title: "TLS", status: StatusHonoured, keys: []key{
			stringKey("security.inter.broker.protocol", "PLAINTEXT", "Chooses the listener of this name for traffic between brokers, if inter.broker.listener.name is unset.").
				oneOf(securityProtocols...).anyCase(),
			longKey("klamm.connections.max.login.ms", "10000", "How long a new connection may take over its TLS handshake and its SASL login together.").
				atLeast(1).dynamic(anyScope),
			intKey("klamm.connections.max.logins", "1024", "Most connections on one listener that have yet to authenticate. One more closes the oldest of the address that has the most.").
				atLeast(1).dynamic(anyScope),
			stringKey("ssl.client.auth", "none", "Whether clients must show a certificate. A SASL_SSL listener heeds this only with its listener.name prefix.").
				oneOf("none", "requested", "required").anyCase().byListener(),
			stringKey("ssl.principal.mapping.rules", "DEFAULT", "How a certificate's subject becomes a user's name. The first rule that matches applies.").byListener(),
			boolKey("ssl.allow.dn.changes", "false", "Accept a new certificate with another subject while the node runs.").byListener(),
			boolKey("ssl.allow.san.changes", "false", "Accept a new certificate that lacks host names of the old one while the node runs.").byListener(),
			stringKey("ssl.protocol", "TLSv1.3", "The latest version of TLS, if ssl.enabled.protocols is empty.").oneOf("TLS", "TLSv1.2", "TLSv1.3").byListener(),
			listKey("ssl.enabled.protocols", "TLSv1.2,TLSv1.3", "The versions of TLS to accept. Those before 1.2 are never used.").
				shaped("VERSION,...", checkTLSVersions).byListener(),
			listKey("ssl.cipher.suites", "", "The cipher suites to accept, by Java's names. Empty means Go's defaults.").
				shaped("SUITE,...", checkCipherSuites).byListener(),
			stringKey("ssl.endpoint.identification.algorithm", "https", "Whether another node's certificate must name the host that was dialled.").
				shaped("https or empty", checkHostCheck).byListener(),
			store(stringKey("ssl.keystore.location", unset, "The file with the node's private key and certificates. It is read again when it changes.")),
			store(passwordKey("ssl.keystore.password", "The password of a JKS or PKCS12 key store.")),
			store(passwordKey("ssl.key.password", "The password of the private key, if it has one of its own.")),
			store(passwordKey("ssl.keystore.key", "The node's private key as PEM, in place of a file.")),
			store(passwordKey("ssl.keystore.certificate.chain", "The node's certificates as PEM, its own first, in place of a file.")),
			store(stringKey("ssl.truststore.location", unset, "The file with the certificates to trust. It is read again when it changes. If unset, the system's are trusted.")),
			store(passwordKey("ssl.truststore.password", "The password of a JKS or PKCS12 trust store.")),
			store(passwordKey("ssl.truststore.certificates", "The certificates to trust as PEM, in place of a file.")),
		}},
		{title: "Java's TLS", status: StatusIgnored, keys: []key{
			format("ssl.keystore.type", "The format of the key store; Klamm tells JKS, PKCS12 and PEM apart by their content."),
			format("ssl.truststore.type", "The format of the trust store; Klamm tells that by its content too."),
			stringKey("ssl.provider", unset, "Java provider of TLS."),
			stringKey("ssl.secure.random.implementation", unset, "Source of randomness."),
			stringKey("ssl.keymanager.algorithm", "SunX509", "How the node's key is chosen."),
			stringKey("ssl.trustmanager.algorithm", "PKIX", "How certificates are verified.").oneOf("PKIX", "SunPKIX", "SunX509", "X509", "X.509").anyCase(),
		}},
		{title: "TLS plugins", status: StatusRefused, refusal: "Klamm runs no Java plugins, so it could not enforce this", keys: []key{
			classKey("ssl.engine.factory.class", unset, "Plugin that sets up TLS."),
		}},
	}
}
