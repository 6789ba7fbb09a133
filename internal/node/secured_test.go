package node_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth/certs/certtest"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/quorum"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestASecuredClusterOutlastsItsSessionsAndItsLeader(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		active := c.Controller()
		others := []int32{active.ID%3 + 1, (active.ID+1)%3 + 1}
		c.Create("t", append([]int32{active.ID}, others...))
		write := func(leader *tn.Node, value string) {
			t.Helper()
			tn.Code(t, "writing", leader.DialAs("alice").Produce(tn.Produce("t", 0, -1, tn.Batch(value))).ErrorCode, nil)
		}
		before, _ := active.Quorum().Leader()
		partition, logins := *c.Partition("t"), active.Metric("klamm_logins_total")
		for range 10 {
			write(active, "a")
			time.Sleep(4 * time.Second)
		}
		after, _ := active.Quorum().Leader()
		tn.Equal(t, "the quorum's leadership", after, before)
		tn.Equal(t, "the partition", *c.Partition("t"), partition)
		if renewed := active.Metric("klamm_logins_total") - logins - 10; renewed < 20 {
			t.Errorf("peers logged in only %d times in eight sessions' time", renewed)
		}
		for _, n := range c.Nodes {
			tn.Equal(t, "dropped connections", n.Metric("klamm_connections_dropped_total"), 0)
		}

		killed := time.Now()
		active.Kill()
		leader := c.AwaitISR("t", min(others[0], others[1]), max(others[0], others[1]))
		if took := time.Since(killed); took > time.Second {
			t.Errorf("the failover took %s, so a refused dial went unnoticed", took)
		}
		write(leader, "b")
		tn.Equal(t, "the records", strings.Join(tn.Values(t, leader.DialAs("bob").Fetch(tn.Fetch("t", tn.From(0, 0))).RecordBatches), ""), "aaaaaaaaaab")
		c.Start(active)
		c.AwaitISR("t", 1, 2, 3)
	}, tn.Secured("connections.max.reauth.ms=5000")...)
}

func TestARollingRestartMovesBrokersToASecuredListener(t *testing.T) {
	settings := tn.Secured("listener.security.protocol.map=PLAINTEXT:PLAINTEXT,NODES:SSL,CONTROLLER:PLAINTEXT", "inter.broker.listener.name=PLAINTEXT")
	for id := 1; id <= 3; id++ {
		settings = append(settings, fmt.Sprintf("%[1]d:listeners=PLAINTEXT://10.0.1.%[1]d:9092,NODES://10.0.1.%[1]d:9094,CONTROLLER://10.0.1.%[1]d:9093", id))
	}
	tn.RunCluster(t, 3, func(_ *testing.T, c *tn.Cluster) {
		c.Create("t", []int32{1, 2, 3})
		for _, n := range c.Nodes {
			n.Stop()
			n.Configure("inter.broker.listener.name=NODES")
			c.Start(n)
			c.AwaitISR("t", 1, 2, 3).Write("t", 0, "a")
		}
	}, settings...)
}

func TestAControllerWatchesBrokersWhoseListenerItCannotLogInTo(t *testing.T) {
	tn.RunRoles(t, []string{tn.ControllerOnly, tn.BrokerOnly, tn.BrokerOnly}, func(t *testing.T, c *tn.Cluster) {
		c.Create("t", []int32{2, 3})
		time.Sleep(35 * time.Second)
		tn.Equal(t, "dropped connections", c.Node(2).Metric("klamm_connections_dropped_total"), 0)
		killed := time.Now()
		c.Node(2).Kill()
		if c.AwaitISR("t", 3); time.Since(killed) > time.Second {
			t.Errorf("fencing took %s", time.Since(killed))
		}
	}, tn.Secured("1:listener.security.protocol.map=CONTROLLER:SASL_SSL")...)
}

func TestAStrangerCannotJoin(t *testing.T) {
	jaas := `listener.name.controller.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="admin" password="guess" user_admin="guess";`
	other := certtest.NewCA()
	pair := other.Issue("node", "10.0.1.2")
	for name, settings := range map[string][]string{
		"no TLS":            {"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT"},
		"no login":          {"listener.security.protocol.map=PLAINTEXT:SSL,CONTROLLER:SSL"},
		"a wrong password":  {jaas},
		"a wrong authority": {"ssl.keystore.key=" + pair.Key, "ssl.keystore.certificate.chain=" + pair.Cert},
		"a wrong trust":     {"ssl.truststore.certificates=" + other.PEM},
	} {
		t.Run(name, func(t *testing.T) {
			tn.RunCluster(t, 1, func(t *testing.T, c *tn.Cluster) {
				joining := []string{"controller.quorum.voters=", "controller.quorum.bootstrap.servers=" + tn.ControllerAddress(1)}
				ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
				defer cancel()
				if c.Add(tn.Combined, append(joining, settings...)...).TryStart(ctx) == nil || c.Node(1).Metric("klamm_connections_dropped_total") == 0 {
					t.Fatal("the stranger was not turned away")
				}
				tn.Equal(t, "members", len(c.Node(1).Quorum().Members()), 1)
				c.Start(c.Add(tn.Combined, joining...))
			}, tn.Secured("listener.name.controller.ssl.client.auth=required")...)
		})
	}
}

func TestAToolReadsTheMetadataLogOnlyWithCredentials(t *testing.T) {
	n := tn.StartOnLoopback(t, tn.Secured()...)
	for password, admitted := range map[string]bool{tn.Password("bob"): true, "guess": false} {
		client, err := config.ParseClient(map[string]string{
			"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN", "ssl.truststore.certificates": tn.CA().PEM,
			"sasl.jaas.config": fmt.Sprintf(`org.apache.kafka.common.security.plain.PlainLoginModule required username="bob" password=%q;`, password),
		})
		if err != nil {
			t.Fatal(err)
		}
		conn, err := node.QuorumConn(n.Addresses()[1].Bound, client)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := quorum.Download(t.Context(), conn); (err == nil) != admitted {
			t.Errorf("with the password %s: %v", password, err)
		}
		conn.Close()
	}
}

func TestAnUnusableStoreStopsTheStart(t *testing.T) {
	for setting, want := range map[string]string{
		"ssl.truststore.certificates=junk":                     "listener PLAINTEXT: trust store (inline): it is not PEM",
		"ssl.keystore.key=" + tn.CA().Issue("another").Key:     "no certificate that belongs to its private key",
		"listener.name.controller.ssl.keystore.location=/none": "listener CONTROLLER: key store: both",
		"ssl.principal.mapping.rules=RULE:(/x/":                "ssl.principal.mapping.rules: rule 1",
		"sasl.mechanism.controller.protocol=SCRAM-SHA-256":     "must be among the sasl.enabled.mechanisms of CONTROLLER",
		"listener.security.protocol.map=PLAINTEXT:SSL":         "must give CONTROLLER a protocol",
	} {
		err := tn.NewCluster(t, []string{tn.Combined, tn.Combined}, tn.Secured(setting)...).Node(1).TryStart(t.Context())
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestACertificateIsReplacedByDynamicSettings(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		replace := func(pair certtest.Pair) int16 {
			req := tn.Set(kmsg.ConfigResourceTypeBroker, "1", "listener.name.plaintext.ssl.keystore.key="+pair.Key)
			req.Resources[0].Configs = append(req.Resources[0].Configs,
				kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: "listener.name.plaintext.ssl.keystore.certificate.chain", Value: &pair.Cert})
			return tn.Do[*kmsg.IncrementalAlterConfigsResponse](n.Client(), req).Resources[0].ErrorCode
		}
		tn.Code(t, "another subject", replace(tn.CA().Issue("other", "localhost")), kerr.InvalidRequest)
		tn.Code(t, "another authority", replace(certtest.NewCA().Issue("node", "localhost")), kerr.InvalidRequest)
		tn.Code(t, "a renewal", replace(tn.CA().Issue("node", "localhost", "10.9.9.9")), nil)
		conn := tls.Client(n.Socket(tn.ClientIP, 0), tn.ClientTLS())
		defer func() { _ = conn.Close() }()
		if err := conn.HandshakeContext(t.Context()); err != nil || !conn.ConnectionState().PeerCertificates[0].IPAddresses[0].Equal(net.IPv4(10, 9, 9, 9)) {
			t.Errorf("the new certificate is not in use (%v)", err)
		}
		if n.Metric("klamm_tls_certificate_expiry_timestamp_seconds") < int(time.Now().Unix()) {
			t.Error("the metric has the certificates expired")
		}
	}, tn.Secured("ssl.allow.san.changes=true")...)
}

func TestDynamicSettingsDoNotMakeASASLListenerAskForCertificates(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		change := tn.Set(kmsg.ConfigResourceTypeBroker, "1", "max.connections=500")
		tn.Code(t, "the change", tn.Do[*kmsg.IncrementalAlterConfigsResponse](n.Client(), change).Resources[0].ErrorCode, nil)
		time.Sleep(time.Second)
		must(t, tryLogin(n, "bob", tn.Password("bob")))
	}, tn.Secured("ssl.client.auth=required")...)
}
