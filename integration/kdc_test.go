//go:build integration

package integration

import (
	"fmt"
	"net"
	"path/filepath"
	"testing"
)

const (
	realm            = "KLAMM.TEST"
	servicePrincipal = "kafka/localhost"
)

// kdc is MIT's KDC, with a realm of its own in a temporary directory.
type kdc struct {
	dir string
	// conf is the path of krb5.conf.
	conf string
	env  []string
}

func startKDC(t *testing.T) *kdc {
	k, address := &kdc{dir: t.TempDir()}, fmt.Sprintf("127.0.0.1:%d", freePorts(t, 1)[0])
	k.conf = writeFile(t, fmt.Sprintf(`[libdefaults]
default_realm = %[1]s
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
udp_preference_limit = 1
[realms]
%[1]s = {
  kdc = %[2]s
}
[domain_realm]
localhost = %[1]s
`, realm, address))
	profile := writeFile(t, fmt.Sprintf(`[kdcdefaults]
kdc_listen = %[2]s
kdc_tcp_listen = %[2]s
[realms]
%[1]s = {
  database_name = %[3]s/database
  key_stash_file = %[3]s/stash
}
[logging]
default = STDERR
`, realm, address, k.dir))
	k.env = []string{"KRB5_CONFIG=" + k.conf, "KRB5_KDC_PROFILE=" + profile, "KRB5RCACHEDIR=" + k.dir}
	k.run(t, "kdb5_util", "create", "-s", "-P", "master")
	for _, principal := range []string{servicePrincipal, "alice"} {
		k.admin(t, "addprinc", "-randkey", principal)
	}
	command{args: []string{"krb5kdc", "-n"}, env: k.env}.start(t).await(t, func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return k
}

func (k *kdc) run(t *testing.T, args ...string) {
	t.Helper()
	command{args: args, env: k.env}.run(t)
}

func (k *kdc) admin(t *testing.T, args ...string) {
	t.Helper()
	k.run(t, append([]string{"kadmin.local", "-p", "root"}, args...)...)
}

// keytab gives a principal new keys, and returns a file with only those.
func (k *kdc) keytab(t *testing.T, principal string) string {
	path := filepath.Join(t.TempDir(), "keytab")
	k.admin(t, "ktadd", "-k", path, principal)
	return path
}

// tickets returns a cache in which alice has a ticket for the service.
func (k *kdc) tickets(t *testing.T, keytab string) string {
	path := filepath.Join(t.TempDir(), "tickets")
	k.run(t, "kinit", "-c", path, "-k", "-t", keytab, "alice")
	k.run(t, "kvno", "-c", path, servicePrincipal)
	return path
}
