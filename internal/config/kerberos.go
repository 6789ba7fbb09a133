package config

import "time"

// Kerberos is what GSSAPI needs beside its JAAS options.
type Kerberos struct {
	// ServiceName is the first part of the brokers' principals, as a client asks for it.
	ServiceName string
	// NameRules turn a Kerberos name into a user's. The first that applies wins.
	NameRules []string
	// ConfigFile is the path of krb5.conf, or empty for the usual places.
	ConfigFile string
	// MinRelogin is how long a client uses a ticket before it asks for a new one.
	MinRelogin time.Duration
}

func newKerberos(r reader) Kerberos {
	return Kerberos{
		ServiceName: r("sasl.kerberos.service.name"),
		NameRules:   splitList(r("sasl.kerberos.principal.to.local.rules")),
		ConfigFile:  r("klamm.kerberos.config"),
		MinRelogin:  r.millis("sasl.kerberos.min.time.before.relogin"),
	}
}
