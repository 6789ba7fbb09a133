package doctor

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/login"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/sleep"
	"github.com/klamm-io/klamm/klammtest"
)

// The findings about TLS, logins, ACLs and transactions are tested through the command, in internal/cli.

type dialer func(ctx context.Context, address string) (net.Conn, error)

func dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// patient has steps of half a second. One that a busy machine overruns is made up for by the next run.
func patient(dial dialer, brokers ...string) Config {
	c := Config{Brokers: brokers, Timeout: 3 * time.Second, Client: must(config.ParseClient(nil))}
	c.Env = auth.Env{ReadFile: os.ReadFile, Random: rand.Reader, Logger: slog.New(slog.DiscardHandler), Dial: dial}
	c.Login = must(login.New(c.Client, c.Env))
	return c
}

// finds examines until one run has a line "status check text / remedy" for each pattern.
func finds(t *testing.T, c Config, patterns ...string) {
	t.Helper()
	for deadline := time.Now().Add(40 * time.Second); ; sleep.For(t.Context(), 20*time.Millisecond) {
		var lines, missing string
		c.Found = func(f Finding) {
			if lines += fmt.Sprintf("%s %s %s / %s\n", f.Status, f.Check, f.Text, f.Remedy); (f.Status == OK) != (f.Remedy == "") {
				t.Errorf("the remedy does not suit the status: %+v", f)
			}
		}
		Examine(t.Context(), c)
		for _, pattern := range patterns {
			if !regexp.MustCompile("(?m)^" + pattern).MatchString(lines) {
				missing = pattern
			}
		}
		if missing == "" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("no finding is like %q:\n%s", missing, lines)
		}
	}
}

func listen(t *testing.T) net.Listener {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// simulated is a real node on loopback, with a disk that can fill up and fail.
type simulated struct {
	*node.Node
	disk                *simdisk.Disk
	clients, controller string
}

func startNode(t *testing.T, settings ...string) simulated {
	t.Helper()
	sockets := map[string]net.Listener{}
	bind := func() string {
		l := listen(t)
		sockets[l.Addr().String()] = l
		return l.Addr().String()
	}
	n := simulated{disk: simdisk.New(1), clients: bind(), controller: bind()}
	var sources config.Sources
	for _, setting := range append([]string{
		"listeners=PLAINTEXT://" + n.clients + ",CONTROLLER://" + n.controller, "controller.listener.names=CONTROLLER",
		"log.dirs=/a,/b", "klamm.http.listener=" + bind(),
	}, settings...) {
		key, value, _ := strings.Cut(setting, "=")
		sources.Overrides = append(sources.Overrides, config.Override{Key: key, Value: value, Origin: "the test"})
	}

	n.Node = must(node.Start(t.Context(), node.Config{
		Settings: must(config.Load(sources)), FS: n.disk.Mount(), Logger: slog.New(slog.DiscardHandler),
		Listen: func(address string) (net.Listener, error) { return sockets[address], nil },
	}))
	t.Cleanup(func() { _ = n.Close() }) // Some tests have broken its disk.
	return n
}

func connect(t *testing.T, brokers ...string) *kgo.Client {
	client := must(kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner())))
	t.Cleanup(client.Close)
	return client
}

func TestAddressesThatAreNoBroker(t *testing.T) {
	t.Parallel()
	n, closed := startNode(t), listen(t)
	_ = closed.Close()
	other := listen(t)
	go func() {
		for conn, err := other.Accept(); err == nil; conn, err = other.Accept() {
			_, _ = conn.Write([]byte("SSH-2.0-something\r\n"))
			_ = conn.Close()
		}
	}()
	for address, want := range map[string]string{
		"no..such:9092":           `problem network the name no..such does not resolve`, // Malformed, so no server is asked.
		closed.Addr().String():    `problem network .* refuses connections.*klamm serve`,
		listen(t).Addr().String(): `problem listener .* is silent.*open files`,
		other.Addr().String():     `problem listener .* does not answer as a broker does`,
		n.HTTPAddress():           `problem listener .* speaks HTTP`,
		n.controller:              `problem listener .* is a controller's listener`,
	} {
		finds(t, patient(dial, address), want, "skipped brokers")
	}
	dropped := func(ctx context.Context, _ string) (net.Conn, error) {
		<-ctx.Done()
		return dial(ctx, n.clients)
	}
	finds(t, patient(dropped, n.clients), `problem network .* cannot be reached: no answer in time.*firewall`)
	finds(t, patient(dial, closed.Addr().String(), n.clients), "problem network", "ok brokers")
	finds(t, patient(dial, n.clients, startNode(t).clients), `problem listener .* belongs to cluster .*, but`)
}

// spy notes the keys of the requests that it carries. If old, it makes the broker
// refuse the greeting that names it, as Kafka before 4.4 does.
type spy struct {
	net.Conn
	old  bool
	note func(kmsg.Key)
}

func (s spy) Write(frame []byte) (int, error) {
	s.note(kmsg.Key(frame[5]))
	if s.old && kmsg.Key(frame[5]) == kmsg.ApiVersions && frame[7] == 5 && bytes.Contains(frame, []byte("\x07doctor")) {
		frame = bytes.Clone(frame)
		frame[7] = 99
	}
	return s.Conn.Write(frame)
}

func TestAdvertisedAddresses(t *testing.T) {
	t.Parallel()
	closed := listen(t)
	_ = closed.Close()
	finds(t, patient(dial, startNode(t, "advertised.listeners=PLAINTEXT://"+closed.Addr().String()).clients),
		`problem brokers broker 1 advertises .* refuses connections.* / Set .* advertised.listeners`, "ok quorum", "skipped disks")

	stranger := startNode(t)
	misled := startNode(t, "advertised.listeners=PLAINTEXT://"+stranger.clients)
	var mu sync.Mutex
	told := map[kmsg.Key]bool{}
	watching := func(old bool, route map[string]string) dialer {
		return func(ctx context.Context, address string) (net.Conn, error) {
			if to, rerouted := route[address]; rerouted {
				address = to
			}
			conn, err := dial(ctx, address)
			return spy{conn, old, func(key kmsg.Key) {
				mu.Lock()
				defer mu.Unlock()
				told[key] = told[key] || address == stranger.clients
			}}, err
		}
	}
	finds(t, patient(watching(false, nil), misled.clients), `problem brokers broker 1 advertises .* leads to a node that is no broker of this cluster`)
	mu.Lock()
	for key, reached := range told {
		if reached != (key == kmsg.ApiVersions) {
			t.Errorf("the stranger got %s: %t; it should get nothing but a greeting", key.Name(), reached)
		}
	}
	mu.Unlock()
	finds(t, patient(watching(true, nil), misled.clients), `problem brokers .* leads to a node of another cluster`)

	two := klammtest.Start(t, klammtest.WithNodes(2)).Addrs()
	crossed := map[string]string{two[1]: two[0]}
	finds(t, patient(watching(false, crossed), two[0]), `problem brokers broker 2 advertises .* leads to broker 1`)
	finds(t, patient(watching(true, crossed), two[0]), `problem brokers broker 2 advertises .* leads to another broker`)
	finds(t, patient(watching(true, nil), two[0]), `ok brokers .* 1 at .*, 2 at`)
}

func TestAClusterThatLosesNodes(t *testing.T) {
	t.Parallel()
	c := klammtest.Start(t, klammtest.WithNodes(3))
	create := func(topic, minISR string, replicas ...int32) {
		req := kmsg.NewPtrCreateTopicsRequest()
		req.Topics = []kmsg.CreateTopicsRequestTopic{{
			Topic: topic, NumPartitions: -1, ReplicationFactor: -1, ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}},
			Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "min.insync.replicas", Value: &minISR}},
		}}
		if code := must(req.RequestWith(t.Context(), connect(t, c.Addrs()...))).Topics[0].ErrorCode; code != 0 {
			t.Fatalf("creating %s gave code %d", topic, code)
		}
	}
	create("alone", "1", 3)
	create("strict", "2", 1, 3)
	create("lax", "1", 1, 3)
	create("stranded", "1", 2)
	p := patient(dial, c.Addrs()[0])
	finds(t, p, "ok network", "ok listener", "ok login", "ok brokers", "ok quorum", `ok partitions .*\(4\)`, "ok transactions", "skipped files")

	c.Kill(3)
	finds(t, p, "problem brokers broker 3 is fenced", "problem quorum voter 3", `problem partitions offline.*: alone-0 /`,
		`problem partitions under min.insync.replicas.*: strict-0 /`, `problem partitions under-replicated: lax-0 /`, `skipped transactions .*\(1\)`)
	c.Kill(2)
	finds(t, p, "problem quorum there is no active controller", "problem partitions offline",
		"problem brokers broker 2 .* / If it is down, start it", "problem partitions led by a broker that was not reached.*: stranded-0 /")
}

// A real voter that lags is silent too, unless it is caught in the instant of catching up.
func TestAVoterThatLags(t *testing.T) {
	heard := new(int64(1))
	findings := judgeVoters(&admin.Quorum{Voters: []admin.QuorumMember{
		{ID: 1, Lag: new(int64(maxVoterLag)), SilentMillis: heard}, {ID: 2, Lag: new(int64(maxVoterLag + 1)), SilentMillis: heard}, {ID: 3},
	}})
	if len(findings) != 2 || !strings.HasPrefix(findings[0].Text, "voter 3 has not been heard") || !strings.HasPrefix(findings[1].Text, "voter 2 lags 1001") {
		t.Errorf("found %+v", findings)
	}
}

func TestDisks(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	p, client := patient(dial, n.clients), connect(t, n.clients)
	must(kadm.NewClient(client).CreateTopic(t.Context(), 2, 1, nil, "t"))
	write := func(ctx context.Context) {
		for partition := range int32(2) {
			client.Produce(ctx, &kgo.Record{Topic: "t", Partition: partition, Value: []byte(rand.Text())}, nil)
		}
	}
	write(t.Context())
	if err := client.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	n.disk.SetCapacity(n.disk.Used() * 100)
	finds(t, p, "ok disks")
	n.disk.SetCapacity(n.disk.Used() * 100 / 93)
	finds(t, p, `warning disks /a of broker 1 is low on disk.*klamm disk list 1`)
	n.disk.SetCapacity(n.disk.Used() * 100 / 99)
	finds(t, p, `problem disks /a of broker 1 is low on disk`)

	n.disk.SetCapacity(n.disk.Used() * 100)
	n.disk.SetHook(func(op simdisk.Op) error {
		if strings.HasPrefix(op.Path, "/b") {
			return syscall.EIO
		}
		return nil
	})
	write(t.Context())
	finds(t, p, `problem disks the directory /b of broker 1 has failed`, "problem partitions offline")
}

// The limit is the process's, so this test is not parallel.
func TestTheNodesLimitOnFiles(t *testing.T) {
	n := startNode(t)
	p := patient(dial, n.clients)
	p.Metrics = []string{"http://" + n.HTTPAddress() + "/metrics"}
	var before syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &before); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 200, Max: before.Max}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &before) })
	finds(t, p, `warning files the node at .* a limit of 200, which is low.*LimitNOFILE`)
	p.Metrics = []string{"http://" + n.HTTPAddress() + "/healthz"}
	finds(t, p, "skipped files .* reports no process_open_fds")

	for text, want := range map[string]Status{
		"process_max_fds 1.048576e+06\nprocess_open_fds 30\n":  OK,
		"process_open_fds 19000.0\nprocess_max_fds 20000.0\n":  Problem,
		"process_open_fds NaN\nprocess_max_fds 1.048576e+06\n": Skipped,
	} {
		if f := judgeFiles("it", strings.NewReader(text)); f.Status != want {
			t.Errorf("%q gave %+v, want %s", text, f, want)
		}
	}
}

func TestMetricsThatRedirectAreNotFollowed(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/metrics" {
			t.Errorf("it went on to %s", r.URL)
		}
		http.Redirect(w, r, "/elsewhere", http.StatusFound)
	}))
	defer server.Close()
	p := patient(dial)
	p.Metrics = []string{server.URL + "/metrics"}
	finds(t, p, "problem files cannot read the metrics .* 302 Found")
}
