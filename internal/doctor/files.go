package doctor

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/auth/certs"
	"github.com/klamm-io/klamm/internal/config"
)

const (
	// lowFileLimit leaves a node some 7,000 connections.
	lowFileLimit = 10_000
	// A node is out of files once it has this share of its limit open.
	fullFilesPercent = 90
	// maxMetricsBytes is several times the metrics of 100,000 partitions.
	maxMetricsBytes = 512 << 20

	limitAdvice = "Raise the limit where the node is started, and restart it: LimitNOFILE=1048576 in its systemd unit, --ulimit nofile=1048576 for Docker, or ulimit -n in its shell."
)

// checkFiles goes by a node's metrics, since Kafka's protocol does not tell its limit, and this machine's says nothing of it.
func (e *exam) checkFiles(ctx context.Context) []Finding {
	findings := each(e.Metrics, func(address string) Finding { return e.scrape(ctx, address) })
	if e.MetricsText != nil {
		findings = append(findings, judgeFiles("the node whose metrics were given", e.MetricsText))
	}
	return orPassed(findings, Finding{
		Files, Skipped, "the nodes' limits on open files, which only their metrics tell", "Name their HTTP addresses, as in --metrics localhost:9080.",
	})
}

// scrape shows no credentials, since a client of Kafka's protocol would show none there.
func (e *exam) scrape(ctx context.Context, address string) Finding {
	ctx, cancel := context.WithTimeout(ctx, e.step)
	defer cancel()
	failed := func(err error) Finding {
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		return Finding{
			Files, Problem, fmt.Sprintf("cannot read the metrics at %s: %s", address, admin.NetworkCause(err)),
			"Give --metrics the node's --http or klamm.http.listener, after https:// if it has TLS.",
		}
	}
	trust, err := certs.ClientConfig(config.TLS{TrustStore: e.Client.TLS.TrustStore, SkipHostCheck: e.Client.TLS.SkipHostCheck}, e.Env.ReadFile)
	if err != nil {
		return failed(err)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return failed(err)
	}
	// A transport by itself follows no redirect, and takes no login from the URL.
	resp, err := (&http.Transport{
		TLSClientConfig: trust, DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) { return e.Env.Dial(ctx, address) },
	}).RoundTrip(req)
	if err != nil {
		return failed(err)
	}
	defer func() { _ = resp.Body.Close() }()
	if slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden}, resp.StatusCode) {
		return Finding{
			Files, Skipped, "the limit on open files, since " + address + " needs a login, and the doctor sends none to a metrics address",
			"Fetch the metrics yourself: curl -u USER " + admin.ShellWord(address) + " | klamm doctor --metrics -" + e.Flags,
		}
	} else if resp.StatusCode != http.StatusOK {
		return failed(errors.New(resp.Status))
	}
	return judgeFiles("the node at "+req.URL.Host, resp.Body)
}

// judgeFiles reads the two metrics that Prometheus's clients, for Go and for Java, give of their process.
func judgeFiles(node string, metrics io.Reader) Finding {
	open, limit := -1.0, -1.0
	wanted := map[string]*float64{"process_open_fds": &open, "process_max_fds": &limit}
	lines := bufio.NewScanner(io.LimitReader(metrics, maxMetricsBytes))
	lines.Buffer(nil, 1<<20) // A label may be a group's name, of up to 32 KiB before escaping.
	for lines.Scan() {
		name, text, _ := strings.Cut(lines.Text(), " ")
		if value, err := strconv.ParseFloat(text, 64); wanted[name] != nil && err == nil && !math.IsNaN(value) {
			*wanted[name] = value
		}
	}
	use := fmt.Sprintf("%s has %.0f files open, and a limit of %.0f", node, open, limit)
	switch {
	case lines.Err() != nil:
		return unchecked(Files, "the open files of "+node, "", lines.Err())
	case open < 0 || limit <= 0:
		return Finding{Files, Skipped, "the limit on open files, since " + node + " reports no process_open_fds and process_max_fds", "Look with prlimit on that machine."}
	case 100*open >= fullFilesPercent*limit:
		return Finding{Files, Problem, use + ", which is nearly used up", limitAdvice}
	case limit < lowFileLimit:
		return Finding{Files, Warning, use + ", which is low: it bounds connections too", limitAdvice}
	}
	return passed(Files, "%s", use)
}
