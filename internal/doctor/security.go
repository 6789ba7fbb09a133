package doctor

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/auth/login"
)

const (
	// expiryNotice leaves time to renew, yet is silent on certificates that are renewed a month ahead.
	expiryNotice = 14 * 24 * time.Hour
	renewAdvice  = "Have it issued anew and replace the node's key store. Klamm takes the new file on while it runs."
)

// Advice says, as a clause, what to do about settings that do not suit a listener.
func Advice(cause login.Cause) string {
	_, advice := explainCause(cause)
	return advice
}

func explainCause(cause login.Cause) (Check, string) {
	switch cause {
	case login.NeedsTLS:
		return TLS, "give --tls, or --tls-ca with its authority's certificate"
	case login.HasNoTLS:
		return TLS, "leave out the --tls flags, or name the port of a TLS listener"
	case login.Untrusted:
		return TLS, "--tls-ca takes the certificate of the authority that signed it"
	case login.Misnamed:
		return TLS, "use one of those names, or have the certificate issued for this one too"
	case login.NeedsCertificate:
		return TLS, "give --tls-cert and --tls-key"
	case login.CertificateRefused:
		return TLS, "check that it has not expired, and that the listener trusts its authority"
	case login.NeedsSASL:
		return Login, "give --sasl and --user, or a --profile or --command-config"
	case login.HasNoSASL:
		return Login, "leave out --sasl and --user, or name the port of a SASL listener"
	case login.WrongMechanism:
		return Login, "choose one with --sasl"
	default:
		return Login, "check the user and password, or that the token or ticket is valid; the node's log has the reason"
	}
}

func sentence(clause string) string { return strings.ToUpper(clause[:1]) + clause[1:] + "." }

// judgeCertificates looks at the chain of a connection that is open, if it has TLS.
func judgeCertificates(address string, conn net.Conn) []Finding {
	secured, ok := conn.(*tls.Conn)
	if !ok {
		return nil
	}
	// Servers send certificates that no path needs, and one that has expired cannot be on ours.
	chain := slices.DeleteFunc(slices.Clone(secured.ConnectionState().PeerCertificates), func(c *x509.Certificate) bool { return time.Now().After(c.NotAfter) })
	if len(chain) == 0 {
		return nil
	}
	first := slices.MinFunc(chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	if time.Until(first.NotAfter) < expiryNotice {
		return []Finding{{TLS, Warning, fmt.Sprintf("the certificate %q of %s expires soon, at %s", first.Subject, address, stamp(first.NotAfter)), renewAdvice}}
	}
	return []Finding{passed(TLS, "%s has a certificate that is trusted, until %s", address, stamp(first.NotAfter))}
}

// judgeDates tells a certificate that is out of its time from one that is not trusted.
func judgeDates(address string, err error) (Finding, bool) {
	invalid, ok := errors.AsType[x509.CertificateInvalidError](err)
	if !ok || invalid.Reason != x509.Expired {
		return Finding{}, false
	}
	cert := invalid.Cert
	if time.Now().Before(cert.NotBefore) {
		return Finding{
			TLS, Problem, fmt.Sprintf("the certificate %q of %s is not valid before %s", cert.Subject, address, stamp(cert.NotBefore)),
			"Check the clocks of this machine and of the one that issued it.",
		}, true
	}
	return Finding{TLS, Problem, fmt.Sprintf("the certificate %q of %s expired at %s", cert.Subject, address, stamp(cert.NotAfter)), renewAdvice}, true
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
