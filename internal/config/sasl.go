package config

import "time"

// The SASL mechanisms.
const (
	MechanismPlain       = "PLAIN"
	MechanismScramSHA256 = "SCRAM-SHA-256"
	MechanismScramSHA512 = "SCRAM-SHA-512"
	MechanismOAuth       = "OAUTHBEARER"
	MechanismGSSAPI      = "GSSAPI"
)

const jaasKey = "sasl.jaas.config"

var mechanisms = []string{MechanismPlain, MechanismScramSHA256, MechanismScramSHA512, MechanismOAuth, MechanismGSSAPI}

// SASL is how one listener authenticates its clients.
type SASL struct {
	Mechanisms []Mechanism
	// MaxReceiveBytes bounds a frame from a client that has not logged in.
	MaxReceiveBytes int
	// FailureDelay is the pause before a failed login is answered.
	FailureDelay time.Duration
}

// Mechanism is the settings of one SASL mechanism, for a server or a client.
type Mechanism struct {
	Name string
	JAAS JAAS
	// MaxReauth is how long a login lasts, or 0 for as long as its connection.
	MaxReauth time.Duration
	OAuth     OAuth
	Kerberos  Kerberos
}

func newMechanism(name string, r reader) Mechanism {
	m := Mechanism{Name: name}
	m.JAAS, _ = parseJAAS(r(jaasKey)) // It passed the key's check.
	if r.int64("connections.max.reauth.ms") > 0 {
		m.MaxReauth = r.millis("connections.max.reauth.ms")
	}
	switch name {
	case MechanismOAuth:
		m.OAuth = newOAuth(r)
	case MechanismGSSAPI:
		m.Kerberos = newKerberos(r)
	}
	return m
}

func (ls layers) newSASL(listener string) SASL {
	r := ls.listenerReader(listener, "")
	s := SASL{
		MaxReceiveBytes: r.int("sasl.server.max.receive.size"),
		FailureDelay:    r.millis("connection.failed.authentication.delay.ms"),
	}
	for _, name := range splitList(r("sasl.enabled.mechanisms")) {
		s.Mechanisms = append(s.Mechanisms, newMechanism(name, ls.listenerReader(listener, name)))
	}
	return s
}
