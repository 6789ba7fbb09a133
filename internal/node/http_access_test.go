package node_test

import (
	"crypto/tls"
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth/certs/certtest"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

const withACLs = "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer"

// httpStatus gives 0 if there was no answer.
func httpStatus(t *testing.T, n *tn.Node, settings *tls.Config, path, user, password string) int {
	t.Helper()
	client := http.Client{Transport: &http.Transport{DialContext: n.Host().Dial, TLSClientConfig: settings, DisableKeepAlives: true}}
	scheme := "https://"
	if settings == nil {
		scheme = "http://"
	}
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, scheme+n.HTTPAddress()+path, http.NoBody)
	must(t, err)
	if user != "" {
		req.SetBasicAuth(user, password)
	}
	reply, err := client.Do(req)
	if err != nil {
		return 0
	}
	must(t, reply.Body.Close())
	return reply.StatusCode
}

func allowOnCluster(t *testing.T, n *tn.Node, principal string, op kmsg.ACLOperation) {
	t.Helper()
	resp := tn.Do[*kmsg.CreateACLsResponse](n.Client(), &kmsg.CreateACLsRequest{Version: 3, Creations: []kmsg.CreateACLsRequestCreation{{
		ResourceType: kmsg.ACLResourceTypeCluster, ResourceName: "kafka-cluster", ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: principal, Host: "*", Operation: op, PermissionType: kmsg.ACLPermissionTypeAllow,
	}}})
	tn.Code(t, "creating an ACL", resp.Results[0].ErrorCode, nil)
}

func TestTheHTTPSideHasTheUsersAndACLsOfTheListener(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		allowOnCluster(t, n, "User:alice", kmsg.ACLOperationDescribe)
		for _, c := range []struct {
			path, user, password string
			want                 int
		}{
			{"/healthz", "", "", http.StatusOK},
			{"/readyz", "", "", http.StatusOK},
			{"/metrics", "", "", http.StatusUnauthorized},
			{"/metrics", "alice", "guess", http.StatusUnauthorized},
			{"/metrics", "bob", tn.Password("bob"), http.StatusForbidden},
			{"/metrics", "alice", tn.Password("alice"), http.StatusOK},
			{"/debug/pprof/", "alice", tn.Password("alice"), http.StatusForbidden},
			{"/debug/pprof/", tn.Admin, tn.Password(tn.Admin), http.StatusOK},
		} {
			tn.Equal(t, c.path+" as "+c.user, httpStatus(t, n, tn.ClientTLS(), c.path, c.user, c.password), c.want)
		}
		tn.Equal(t, "without TLS", httpStatus(t, n, nil, "/metrics", "alice", tn.Password("alice")), http.StatusBadRequest)
	}, tn.Secured("klamm.http.listener="+tn.NodeIP+":9080", "klamm.http.profiling=true", withACLs, "super.users=User:"+tn.Admin)...)
}

func TestTheHTTPSideTakesCertificatesButProbesNeedNone(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		as := func(pair certtest.Pair) *tls.Config {
			settings := tn.ClientTLS()
			settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return new(pair.TLS()), nil }
			return settings
		}
		tn.Equal(t, "a probe", httpStatus(t, n, tn.ClientTLS(), "/readyz", "", ""), http.StatusOK)
		tn.Equal(t, "no certificate", httpStatus(t, n, tn.ClientTLS(), "/metrics", "", ""), http.StatusUnauthorized)
		tn.Equal(t, "another authority's", httpStatus(t, n, as(certtest.NewCA().Issue("prom")), "/metrics", "", ""), 0)
		tn.Equal(t, "one without rights", httpStatus(t, n, as(tn.CA().Issue("other")), "/metrics", "", ""), http.StatusForbidden)
		tn.Equal(t, "one with rights", httpStatus(t, n, as(tn.CA().Issue("prom")), "/metrics", "", ""), http.StatusOK)
	}, tn.Secured("klamm.http.listener="+tn.NodeIP+":9080", "listener.security.protocol.map=PLAINTEXT:SSL,CONTROLLER:SSL", "ssl.client.auth=required",
		withACLs, "super.users=User:CN=prom")...)
}

func TestTheHTTPSideCanBeLeftOpen(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		tn.Equal(t, "the metrics", httpStatus(t, n, nil, "/metrics", "", ""), http.StatusOK)
	}, tn.Secured("klamm.http.listener="+tn.NodeIP+":9080", "klamm.http.security.listener=none")...)
}
