package config

func kerberosAreas() []area {
	return []area{
		{title: "Kerberos", status: StatusRefused, refusal: "this version has no SASL, so clients would not be authenticated", keys: []key{
			stringKey("sasl.kerberos.service.name", unset, "Kerberos name of the service."),
			stringKey("sasl.kerberos.kinit.cmd", "/usr/bin/kinit", "Path of kinit."),
			listKey("sasl.kerberos.principal.to.local.rules", "DEFAULT", "How Kerberos names become principals."),
			doubleKey("sasl.kerberos.ticket.renew.window.factor", "0.8", "Share of a ticket's life before renewal."),
			doubleKey("sasl.kerberos.ticket.renew.jitter", "0.05", "Random addition to the time of ticket renewal."),
			longKey("sasl.kerberos.min.time.before.relogin", "60000", "Least time between Kerberos logins."),
		}},
	}
}
