package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/auth/login"
)

// visit is how far a client got at one address.
type visit struct {
	address  string
	findings []Finding
	// client is set if it got in. Then roster is what the broker there knows.
	client *kgo.Client
	roster admin.Roster
	// id is the broker that the address was advertised for.
	id int32
	// vouched is set if the listener confirmed that it is that broker, and denied if it said no.
	vouched, denied bool
}

// broker sends requests to the very address.
func (v *visit) broker() kmsg.Requestor { return v.client.SeedBrokers()[0] }

func (v *visit) add(findings ...Finding) { v.findings = append(v.findings, findings...) }

// enter visits the addresses that were given, and returns the first that let the client in.
func (e *exam) enter(ctx context.Context) (contact *visit, findings []Finding) {
	for _, v := range each(e.Brokers, func(address string) *visit { return e.visit(ctx, address, greeting(nil, -1)) }) {
		switch findings = append(findings, v.findings...); {
		case v.client == nil:
		case contact == nil:
			contact = v
		case v.roster.ClusterID != contact.roster.ClusterID:
			findings = append(findings, Finding{
				Listener, Problem, fmt.Sprintf("%s belongs to cluster %s, but %s to cluster %s", v.address, v.roster.ClusterID, contact.address, contact.roster.ClusterID),
				"Give a client the brokers of one cluster: it uses whichever answers first.",
			})
		}
	}
	return contact, findings
}

// greeting asks for a listener's requests. Given a cluster, it also asks whether it is that node of it (KIP-1242).
func greeting(cluster *string, node int32) *kmsg.ApiVersionsRequest {
	req := &kmsg.ApiVersionsRequest{ClientSoftwareName: "klamm", ClientSoftwareVersion: "doctor", ClusterID: cluster, NodeID: node}
	if cluster != nil {
		req.Version = 5
	}
	return req
}

// visit takes a client's steps until one fails. Those before the login send no password or token.
func (e *exam) visit(ctx context.Context, address string, hello *kmsg.ApiVersionsRequest) *visit {
	v := &visit{address: address, id: hello.NodeID}
	if e.connect(ctx, v) && e.greet(ctx, v, hello) {
		e.logIn(ctx, v)
	}
	return v
}

func (e *exam) connect(ctx context.Context, v *visit) bool {
	attempt, cancel := context.WithTimeout(ctx, e.step)
	defer cancel()
	conn, err := e.Login.Open(attempt, v.address)
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		v.add(judgeDial(v.address, err))
		return false
	}
	v.add(passed(Network, "%s takes connections", v.address))
	if err != nil {
		v.add(e.judgeFailure(ctx, v.address, err))
		return false
	}
	defer func() { _ = conn.Close() }() // Nothing was written.
	v.add(judgeCertificates(v.address, conn)...)
	return true
}

func judgeDial(address string, err error) Finding {
	f := Finding{
		Network, Problem, fmt.Sprintf("%s cannot be reached: %s", address, admin.NetworkCause(err)),
		"Check that the machine is up, and that a route leads there and no firewall drops the port.",
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		f.Text = fmt.Sprintf("the name %s does not resolve: %s", dns.Name, dns.Err)
		f.Remedy = "Check its spelling, and that this machine's DNS or hosts file knows it."
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		f.Text = address + " refuses connections: nothing listens there"
		f.Remedy = "Start the node ('klamm serve'), or check the port. A node that listens on 127.0.0.1 is closed to other machines and containers: see its --listen or listeners."
	}
	return f
}

func (e *exam) greet(ctx context.Context, v *visit, hello *kmsg.ApiVersionsRequest) bool {
	resp, err := e.ask(ctx, v.address, hello)
	if err != nil {
		v.add(e.judgeFailure(ctx, v.address, err))
		return false
	}
	if v.denied = resp.ErrorCode == kerr.RebootstrapRequired.Code; v.denied {
		return false
	}
	// An older broker refuses the version of a greeting that names it.
	v.vouched = resp.ErrorCode == 0 && hello.ClusterID != nil
	if resp.ErrorCode == 0 && !slices.ContainsFunc(resp.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == kmsg.Metadata.Int16() }) {
		v.add(Finding{
			Listener, Problem, v.address + " is a controller's listener, which serves no clients",
			"Use the port of a listener that is not in controller.listener.names, on a node that is a broker.",
		})
		return false
	}
	v.add(passed(Listener, "%s is a broker's listener", v.address))
	return true
}

func (e *exam) ask(ctx context.Context, address string, hello *kmsg.ApiVersionsRequest) (*kmsg.ApiVersionsResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, e.step)
	defer cancel()
	return e.Login.Greet(ctx, address, hello)
}

func (e *exam) logIn(ctx context.Context, v *visit) {
	attempt, cancel := context.WithTimeout(ctx, e.step)
	defer cancel()
	client, err := e.newClient(v.address)
	if err == nil {
		v.roster, err = admin.DescribeRoster(attempt, client.SeedBrokers()[0])
	}
	if err != nil {
		v.add(e.judgeFailure(ctx, v.address, err))
		return
	}
	how := "needs no SASL login"
	if e.Client.Protocol.SASL() {
		how = "accepts the login"
	}
	v.client = client
	v.add(passed(Login, "%s %s, and belongs to cluster %s", v.address, how, v.roster.ClusterID))
}

// judgeFailure explains why something that takes connections would not serve the client.
func (e *exam) judgeFailure(ctx context.Context, address string, err error) Finding {
	if own, ok := errors.AsType[login.CredentialsError](err); ok {
		return Finding{
			Login, Problem, "cannot get a token or ticket to log in with: " + own.Error(),
			"Check the --oauth or --kerberos flags, and that the identity provider or KDC can be reached from here.",
		}
	}
	if f, isDated := judgeDates(address, err); isDated {
		return f
	}
	m := e.Login.Diagnose(ctx, address, err)
	if (m == nil || m.Cause == login.NeedsTLS || m.Cause == login.HasNoTLS) && e.speaksHTTP(ctx, address) {
		return Finding{
			Listener, Problem, address + " speaks HTTP, not Kafka's protocol",
			"Use the port for Kafka clients, 9092 unless it was changed. This may be a node's console and metrics, or Connect.",
		}
	}
	if m != nil {
		check, advice := explainCause(m.Cause)
		return Finding{check, Problem, fmt.Sprintf("%s: %s", address, m), sentence(advice)}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return Finding{
			Listener, Problem, fmt.Sprintf("%s is silent: it gave no answer in %s", address, e.step),
			"A node is so until it has recovered its logs and found its controllers, and while it is at max.connections or its limit on open files: read its log. " +
				"Otherwise the port is another program's, or a proxy's with nothing behind it.",
		}
	}
	return Finding{
		Listener, Problem, fmt.Sprintf("%s does not answer as a broker does: %s", address, admin.BriefCause(err)),
		"Check that the port is a Kafka listener's. If so, the node's log says why it hung up.",
	}
}

// speaksHTTP asks in plain text, which most servers of HTTPS answer too, if only to refuse.
func (e *exam) speaksHTTP(ctx context.Context, address string) bool {
	ctx, cancel := context.WithTimeout(ctx, e.step/4)
	defer cancel()
	conn, err := e.Env.Dial(ctx, address)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	const sign = "HTTP/"
	reply := make([]byte, len(sign))
	if _, err = io.WriteString(conn, "HEAD / HTTP/1.0\r\n\r\n"); err == nil {
		_, err = io.ReadFull(conn, reply)
	}
	return err == nil && string(reply) == sign
}
