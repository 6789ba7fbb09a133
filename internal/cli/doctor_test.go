package cli

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/auth/certs/certtest"
	"github.com/klamm-io/klamm/internal/doctor"
)

// diagnoses checks for a finding "status check text / remedy" like each pattern, and that the exit code suits the findings.
func (e exit) diagnoses(patterns ...string) doctorReport {
	e.t.Helper()
	var report doctorReport
	if err := json.Unmarshal([]byte(e.stdout), &report); err != nil {
		e.t.Fatalf("klamm %q printed %q: %s", e.args, e.stdout, e.stderr)
	}
	var lines string
	for _, f := range report.Findings {
		lines += fmt.Sprintf("%s %s %s / %s\n", f.Status, f.Check, f.Text, f.Remedy)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)^" + pattern).MatchString(lines) {
			e.t.Errorf("klamm %q found nothing like %q:\n%s", e.args, pattern, lines)
		}
	}
	if ill := strings.Contains("\n"+lines, "\nproblem "); ill == report.Healthy || ill != (e.code == exitFailure) {
		e.t.Errorf("klamm %q exited with %d, and took this for healthy: %t\n%s", e.args, e.code, report.Healthy, lines)
	}
	return report
}

func TestDoctorOnTLSAndLogins(t *testing.T) {
	t.Parallel()
	web := loopback(freePorts(t))
	f := startFortress(t, "klamm.http.listener="+web)
	alice := f.enrol("alice")
	trust, password := []string{"--tls-ca", f.caFile}, []string{"--user", "alice", "--password-file", f.file("wrong", "wrong")}
	_, port, _ := net.SplitHostPort(f.tls.brokers)
	for want, c := range map[string]caller{
		"problem tls .* expects TLS / Give --tls":        {f.tls, nil},
		"problem tls .* listener without TLS":            {f.open, trust},
		"problem tls .* not trusted.* --tls-ca":          {f.tls, []string{"--tls"}},
		"problem tls .* does not name localhost":         {shell{t, "localhost:" + port}, trust},
		"problem tls .* requires a client certificate":   {f.mutual, trust},
		"problem login .* requires a SASL login.* SCRAM": {f.sasl, nil},
		"problem login .* takes no SASL login":           {f.open, password},
		"problem login .* does not offer PLAIN":          {f.sasl, append([]string{"--sasl", "PLAIN"}, password...)},
		"problem login .* refused the SCRAM-SHA-512":     {f.sasl, password},
		"problem listener .* controller's listener":      {f.voter, trust},
		"problem listener .* speaks HTTP":                {shell{t, web}, nil},
	} {
		c.run("doctor --json").diagnoses(want, "skipped brokers")
	}

	f.admin().run("topic create t").ok()
	f.admin().run("acl add --principal alice --topic t --operation describe").ok()
	report := alice.run("doctor --json --metrics", "https://"+web).diagnoses("ok tls .* trusted", "ok login .* accepts", "ok brokers", `ok partitions .*\(1\)`,
		"skipped quorum .* ACLs", "skipped disks .* ACLs", "skipped transactions .* ACLs", "skipped files .* needs a login.*curl")
	if !report.Healthy {
		t.Errorf("what a user may not see counts as a problem: %+v", report)
	}
	alice.pipe("process_open_fds 20\nprocess_max_fds 65536\n", "doctor --metrics -").shows("ok files", "Found 0 problems and 0 warnings; skipped 3 checks.").ok()
	alice.run("doctor --metrics https://alice:secret@"+web).fails(exitUsage, "without credentials")
	f.tls.run("doctor").shows("PROBLEM tls", "Give --tls").fails(exitFailure, "found 1 problem and 0 warnings")
}

func TestDoctorOnTheDatesOfCertificates(t *testing.T) {
	t.Parallel()
	ca, files := certtest.NewCA(), &fortress{t: t, dir: t.TempDir()}
	store := func(listener string, left time.Duration) string {
		own := ca.IssueFrom(&x509.Certificate{NotAfter: time.Now().Add(left), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}})
		return "listener.name." + listener + ".ssl.keystore.location=" + files.file(listener, own.Key+own.Cert)
	}
	f, trust := startFortress(t, store("tls", 24*time.Hour), store("both", -time.Hour)), files.file("ca.pem", ca.PEM)
	f.tls.run("doctor", "--json", "--tls-ca", trust).diagnoses("warning tls .* expires soon", "ok brokers")
	f.both.run("doctor", "--json", "--tls-ca", trust).diagnoses("problem tls .* expired at")
}

func TestDoctorNamesTheCommandThatEndsAHangingTransaction(t *testing.T) {
	t.Parallel()
	sh := startTxnShell(t, withoutVerification())
	sh.transactor("honest").write(1, "open")
	sh.run("doctor", "--json").diagnoses("ok transactions")
	sh.hang(0, 9000, 3)
	findings := sh.run("doctor", "--json").diagnoses("problem transactions .* producer 9000 hangs in t-0").Findings
	remedy := findings[slices.IndexFunc(findings, func(f doctor.Finding) bool { return f.Check == doctor.Transactions })].Remedy
	execute(t, nil, strings.Fields(strings.Split(remedy, "'")[1])[1:]...).ok()
	sh.run("doctor", "--json").diagnoses("ok transactions")
}

func TestDoctorsAdviceOnAnOfflinePartitionRunsAsWritten(t *testing.T) {
	t.Parallel()
	c, sh := startNodes(t, 3)
	sh.run("topic", "create", "t", "-p", "3", "-r", "1").ok()
	c.Kill(3)
	sh.brokers = c.Addrs()[0]
	sh.statusOnce(func(s clusterStatus) bool { return s.Brokers[2].State == brokerFenced })
	findings := sh.run("doctor", "--json").diagnoses("problem partitions offline.*--unclean -b " + sh.brokers).Findings
	for _, f := range findings {
		for _, line := range regexp.MustCompile(`'(klamm [^']*)'`).FindAllStringSubmatch(f.Remedy, -1) {
			if e := execute(t, nil, strings.Fields(line[1])[1:]...); e.code == exitUsage {
				t.Errorf("%s: %s", line[1], e.stderr)
			}
		}
	}
}
