package config

func kerberosAreas() []area {
	return []area{
		{title: "Kerberos", status: StatusHonoured, keys: []key{
			stringKey("sasl.kerberos.service.name", unset, "First part of the brokers' principals, for logging in to them.").byListener(),
			listKey("sasl.kerberos.principal.to.local.rules", "DEFAULT", "How Kerberos names become principals.").byListener(),
			longKey("sasl.kerberos.min.time.before.relogin", "60000", "How long a ticket is used before the KDC is asked again.").between(0, 300000).byListener(),
			stringKey("klamm.kerberos.config", unset, "Path of krb5.conf. If unset, KRB5_CONFIG or /etc/krb5.conf.").byListener(),
		}},
		{title: "Kerberos ticket renewal in Java", status: StatusIgnored, keys: []key{
			stringKey("sasl.kerberos.kinit.cmd", "/usr/bin/kinit", "Path of kinit."),
			doubleKey("sasl.kerberos.ticket.renew.window.factor", "0.8", "Share of a ticket's life before renewal."),
			doubleKey("sasl.kerberos.ticket.renew.jitter", "0.05", "Random addition to the time of ticket renewal."),
		}},
	}
}
