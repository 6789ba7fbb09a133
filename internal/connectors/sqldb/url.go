package sqldb

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/connectors/vet"
)

type tlsMode int

const (
	tlsPrefer tlsMode = iota
	tlsDisable
	tlsRequire
	tlsVerifyCA
	tlsVerifyFull
)

// tlsModes has the spellings of all three JDBC drivers.
var tlsModes = map[string]tlsMode{
	"disable": tlsDisable, "disabled": tlsDisable, "allow": tlsPrefer, "prefer": tlsPrefer, "preferred": tlsPrefer,
	"require": tlsRequire, "required": tlsRequire, "trust": tlsRequire,
	"verify-ca": tlsVerifyCA, "verify_ca": tlsVerifyCA, "verify-full": tlsVerifyFull, "verify_identity": tlsVerifyFull,
}

// driverTuning are parameters that only tune a JDBC driver, or ask for what is done anyway.
var driverTuning = []string{"rewritebatchedinserts", "rewritebatchedstatements", "usecursorfetch", "defaultfetchsize", "defaultrowfetchsize",
	"cacheprepstmts", "useserverprepstmts", "preparethreshold", "autoreconnect", "tcpkeepalive", "useunicode", "characterencoding",
	"stringtype", "allowpublickeyretrieval", "nullcatalogmeanscurrent"}

// target is a database and the way to reach it.
type target struct {
	postgres                     bool
	host                         string
	port                         uint16
	database, user, password     string
	searchPath, application      string
	timeout                      time.Duration
	tls                          tlsMode
	rootFile, certFile, certsKey string
	// zone is that of timestamps without one.
	zone *time.Location
}

// newTarget reads the connection's settings.
func newTarget(cfg connect.Config) (*target, error) {
	t, err := parseURL(cfg["connection.url"])
	if err != nil {
		return nil, vet.Fault("connection.url", "%w", err)
	}
	t.user = cmp.Or(cfg["connection.user"], cfg["connection.username"], t.user)
	t.password = cmp.Or(cfg["connection.password"], t.password)
	if t.user == "" {
		return nil, vet.Fault("connection.user", "is required, unless the URL has a user parameter")
	}
	if name := cfg["dialect.name"]; name != "" && t.postgres != (name == "PostgreSqlDatabaseDialect") {
		return nil, vet.Fault("dialect.name", "does not agree with connection.url")
	}
	if t.zone, err = time.LoadLocation(cfg["db.timezone"]); err != nil {
		return nil, vet.Fault("db.timezone", "%w", err)
	}
	return t, nil
}

// parseURL reads a JDBC URL. Its errors repeat no value, since any might be part of a password.
func parseURL(text string) (*target, error) {
	rest, isJDBC := strings.CutPrefix(strings.TrimSpace(text), "jdbc:")
	u, err := url.Parse(rest)
	if !isJDBC || err != nil || !slices.Contains([]string{"postgresql", "mysql", "mariadb"}, u.Scheme) ||
		u.Hostname() == "" || strings.ContainsAny(u.Host, ",()") || u.User != nil || u.Fragment != "" || len(u.Path) < 2 {
		return nil, errors.New("must be jdbc:postgresql://, jdbc:mysql:// or jdbc:mariadb://, then HOST[:PORT]/DATABASE[?PARAMETERS], with one host")
	}
	t := &target{postgres: u.Scheme == "postgresql", host: u.Hostname(), port: 3306, database: u.Path[1:], timeout: 10 * time.Second, application: "klamm-connect"}
	if t.postgres {
		t.port = 5432
	}
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil {
			return nil, errors.New("its port must be at most 65535")
		}
		t.port = uint16(port)
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errors.New("its parameters must be percent-encoded and joined by &")
	}
	given := map[string]string{}
	for name := range query {
		given[strings.ToLower(name)] = query.Get(name)
	}
	return t, t.takeParameters(u.Scheme, given)
}

func (t *target) takeParameters(scheme string, given map[string]string) error {
	take := func(name string) string {
		defer delete(given, name)
		return given[name]
	}
	t.user, t.password = take("user"), take("password")
	t.rootFile, t.certFile, t.certsKey = cmp.Or(take("sslrootcert"), take("serversslcert")), take("sslcert"), take("sslkey")
	unit := time.Millisecond
	if t.postgres {
		unit, t.searchPath, t.application = time.Second, take("currentschema"), cmp.Or(take("applicationname"), t.application)
	}
	if text := take("connecttimeout"); text != "" {
		n, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return errors.New("its connectTimeout must be a number")
		}
		t.timeout = time.Duration(n) * unit
	}
	if err := t.takeTLSMode(scheme, take); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		switch {
		case slices.Contains(driverTuning, name):
		case name == "servertimezone" || name == "connectiontimezone":
			return errors.New("its time zone parameter is not supported; remove it, and set db.timezone unless the zone is UTC")
		case t.password != "":
			// The name may be the rest of the password.
			return errors.New("it has a parameter that is not supported; remove it, or if the password has an &, write that as %26")
		default:
			return fmt.Errorf("its parameter %.40q is not supported; remove it", name)
		}
	}
	return nil
}

func (t *target) takeTLSMode(scheme string, take func(string) string) error {
	is := func(name string) bool { return strings.EqualFold(take(name), "true") }
	on, required, verified, trusting := cmp.Or(take("ssl"), take("usessl")), is("requiressl"), is("verifyservercertificate"), is("trustservercertificate")
	switch mode := strings.ToLower(take("sslmode")); {
	case mode != "":
		var known bool
		if t.tls, known = tlsModes[mode]; !known {
			return errors.New("its sslmode must be disable, prefer, require, verify-ca or verify-full")
		}
	case strings.EqualFold(on, "false"):
		t.tls = tlsDisable
	case verified:
		t.tls = tlsVerifyCA
	case on != "" && scheme != "mysql" && !trusting:
		t.tls = tlsVerifyFull
	case on != "" || required:
		t.tls = tlsRequire
	}
	if t.rootFile != "" && (t.tls == tlsPrefer || t.tls == tlsRequire) {
		t.tls = tlsVerifyCA // Whoever names an authority means it to be checked.
	}
	return nil
}

// tlsConfig returns nil if TLS is off.
func (t *target) tlsConfig() (*tls.Config, error) {
	if t.tls == tlsDisable {
		return nil, nil
	}
	cfg := &tls.Config{ServerName: t.host, InsecureSkipVerify: t.tls != tlsVerifyFull}
	if t.rootFile != "" {
		pem, err := os.ReadFile(t.rootFile)
		if cfg.RootCAs = x509.NewCertPool(); err != nil || !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return nil, vet.Fault("connection.url", "its root certificate is not a PEM file that the worker can read")
		}
	}
	if t.certFile != "" || t.certsKey != "" {
		pair, err := tls.LoadX509KeyPair(t.certFile, t.certsKey)
		if err != nil {
			return nil, vet.Fault("connection.url", "its sslcert and sslkey are not a pair of PEM files that the worker can read")
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	if t.tls == tlsVerifyCA {
		cfg.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: cfg.RootCAs, Intermediates: x509.NewCertPool()}
			for _, cert := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(cert)
			}
			if _, err := state.PeerCertificates[0].Verify(options); err != nil {
				return &tls.CertificateVerificationError{Err: err}
			}
			return nil
		}
	}
	return cfg, nil
}
