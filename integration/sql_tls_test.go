//go:build integration

package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/connect"
)

// loopbackPEM returns a self-signed certificate for 127.0.0.1, followed by its key.
func loopbackPEM(t *testing.T) string {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "database"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})) + string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
}

func TestSQLOverTLS(t *testing.T) {
	pair := loopbackPEM(t)
	trusted, stranger := writeFile(t, pair), writeFile(t, loopbackPEM(t))
	maria, pg := startMariaDB(t, "--ssl-cert="+trusted, "--ssl-key="+trusted), startPostgres(t)
	own := filepath.Join(pg.dir, "pair.pem")
	must(t, os.WriteFile(own, []byte(pair), 0o600))
	if pg.owner != nil {
		must(t, os.Chown(own, int(pg.owner.Uid), int(pg.owner.Gid)))
	}
	pg.kill(t)
	pg.settings = []string{"ssl=on", "ssl_cert_file=" + own, "ssl_key_file=" + own}
	pg.start(t)

	// The worker's environment has no say.
	t.Setenv("PGPASSWORD", postgresPassword)
	t.Setenv("PGOPTIONS", "-c default_transaction_read_only=on")
	t.Setenv("PGSSLMODE", "verify-full")
	t.Setenv("PGSSLROOTCERT", filepath.Join(t.TempDir(), "missing"))
	postgresURL := fmt.Sprintf("jdbc:postgresql://127.0.0.1:%d/%s?user=%s", pg.port, postgresDatabase, postgresUser)
	put := func(url string) error {
		sink := (&sqlServer{config: connect.Config{}}).sink(t, "auto.create=true", "connection.url="+url)
		return sink.Put(t.Context(), sinkRecords("secure", []connect.Record{keyedRow(1, "n", connect.Int32(1))}))
	}
	if err := put(postgresURL); err == nil || !strings.Contains(err.Error(), "password authentication failed") {
		t.Errorf("without a password: %v", err)
	}
	for _, url := range []string{postgresURL + "&password=" + postgresPassword, maria.url() + "?user=" + mariadbUser + "&password=" + mariadbPassword} {
		for _, mode := range []string{"", "&sslmode=require", "&sslmode=verify-ca&sslrootcert=" + trusted, "&sslMode=verify-full&serverSslCert=" + trusted} {
			must(t, put(url+mode))
		}
		for _, mode := range []string{"&ssl=true", "&sslmode=verify-ca&sslrootcert=" + stranger, "&sslmode=require&sslrootcert=" + stranger} {
			err := put(url + mode)
			if _, passing := errors.AsType[*connect.RetryError](err); err == nil || passing || !strings.Contains(err.Error(), "certificate") {
				t.Errorf("%s: %v", mode, err)
			}
		}
	}
}
