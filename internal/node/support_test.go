package node_test

import (
	"log/slog"
	"path"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/sim/simnet"
)

const (
	dataDir  = "/data"
	walFile  = dataDir + "/__cluster_metadata/raft.wal"
	walCopy  = walFile + ".copy"
	nodeIP   = "10.0.0.1"
	nodeAddr = nodeIP + ":9092"
	httpAddr = nodeIP + ":9080"
)

// rig is a simulated disk and network on which nodes come and go.
type rig struct {
	t       *testing.T
	disk    *simdisk.Disk
	network *simnet.Network
	// file is the properties file, if any.
	file string
	// settings are given to every node.
	settings []string

	mu sync.Mutex
	// keys is what the key file holds. Nodes are given one unless it is nil.
	keys     []byte
	warnings strings.Builder
}

// simulate runs a test in virtual time. It fails if a goroutine outlives the test.
func simulate(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		// Some of a closed client's goroutines end only after a backoff.
		t.Cleanup(func() { time.Sleep(time.Minute) })
		test(t, newRig(t))
	})
}

func newRig(t *testing.T) *rig { return &rig{t: t, disk: simdisk.New(1), network: simnet.New()} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.warnings.Write(line)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.warnings.String()
}

// tryStart takes settings of the form key=value.
func (r *rig) tryStart(settings ...string) (*node.Node, error) {
	sources := config.Sources{File: r.file}
	if r.file == "" {
		settings = append([]string{"listeners=PLAINTEXT://" + nodeAddr, "log.dirs=" + dataDir}, settings...)
	}
	settings = append(settings, r.settings...)
	if keys, _ := r.readKeys(keysFile); keys != nil {
		settings = append(settings, "klamm.encryption.keys.file="+keysFile)
	}
	for _, s := range settings {
		key, value, _ := strings.Cut(s, "=")
		sources.Overrides = append(sources.Overrides, config.Override{Key: key, Value: value})
	}
	static, err := config.Load(sources)
	if err != nil {
		return nil, err
	}
	n, err := node.Start(r.t.Context(), node.Config{
		Settings: static, FS: r.disk.Mount(), ReadFile: r.readKeys, Listen: r.network.Host(nodeIP).Listen,
		Logger: slog.New(slog.NewTextHandler(r, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	if err == nil {
		r.t.Cleanup(func() { _ = n.Close() }) // Tests that care close it themselves.
	}
	return n, err
}

func (r *rig) start(settings ...string) *node.Node {
	r.t.Helper()
	n, err := r.tryStart(settings...)
	must(r.t, err)
	return n
}

func (r *rig) client(options ...kgo.Opt) *kgo.Client {
	r.t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(nodeAddr), kgo.Dialer(r.network.Host("10.0.0.2").Dial), kgo.DisableClientMetrics(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
	}, options...)...)
	must(r.t, err)
	r.t.Cleanup(client.Close)
	return client
}

// produce writes each value as a batch of its own, to partition 0.
func (r *rig) produce(topic string, values ...string) {
	r.t.Helper()
	client := r.client()
	defer client.Close()
	for _, v := range values {
		must(r.t, client.ProduceSync(r.t.Context(), &kgo.Record{Topic: topic, Value: []byte(v)}).FirstErr())
	}
}

// files returns the contents of every file under dataDir, by path.
func (r *rig) files() map[string]string {
	r.t.Helper()
	return r.filesOn(r.disk.Mount())
}

func (r *rig) filesOn(fsys disk.FS) map[string]string {
	r.t.Helper()
	files := map[string]string{}
	for dirs := []string{dataDir}; len(dirs) > 0; dirs = dirs[1:] {
		entries, err := fsys.ReadDir(dirs[0])
		must(r.t, err)
		for _, e := range entries {
			name := path.Join(dirs[0], e.Name)
			if e.IsDir {
				dirs = append(dirs, name)
				continue
			}
			data, err := disk.ReadFile(fsys, name)
			must(r.t, err)
			files[name] = string(data)
		}
	}
	return files
}

func (r *rig) write(name, data string) {
	r.t.Helper()
	must(r.t, disk.MkdirAll(r.disk.Mount(), path.Dir(name)))
	must(r.t, disk.Replace(r.disk.Mount(), name, []byte(data)))
}

func metric(t *testing.T, n *node.Node, name string) float64 {
	t.Helper()
	families, err := n.Metrics().Gather()
	must(t, err)
	for _, f := range families {
		if f.GetName() == name {
			return f.GetMetric()[0].GetCounter().GetValue()
		}
	}
	t.Fatalf("there is no metric %s", name)
	return 0
}
