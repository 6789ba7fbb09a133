package node_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/storage"
)

func TestARefusalToStartSaysWhyAndChangesNoData(t *testing.T) {
	remove := func(names ...string) func(*rig) {
		return func(r *rig) {
			for _, name := range names {
				must(r.t, r.disk.Mount().RemoveAll(name))
			}
		}
	}
	listen := func(address string) func(*rig) {
		return func(r *rig) {
			_, err := r.network.Host(nodeIP).Listen(address)
			must(r.t, err)
		}
	}
	for name, c := range map[string]struct {
		prepare func(*rig)
		setting string
		want    string
	}{
		"wrong node id":        {setting: "node.id=2", want: "/data belongs to node 1, and node.id is 2"},
		"wrong cluster id":     {setting: "cluster.id=theirs", want: "/data belongs to cluster ours, and cluster.id is theirs"},
		"missing metadata log": {prepare: remove(walFile, walCopy), want: "the metadata log in /data/__cluster_metadata is missing"},
		"missing identity":     {prepare: remove(identityFile), want: "holds the partition t-0 but no klamm.properties"},
		"only partitions":      {prepare: remove(identityFile, dataDir+"/__cluster_metadata"), want: "holds the partition t-0"},
		"port in use":          {prepare: listen(nodeAddr), want: "listener PLAINTEXT: listen tcp " + nodeAddr + ": listen: address already in use"},
		"HTTP port in use":     {prepare: listen(httpAddr), setting: "klamm.http.listener=" + httpAddr, want: "the HTTP listener: listen tcp " + httpAddr},
		"second process": {
			prepare: func(r *rig) { r.start("listeners=PLAINTEXT://" + nodeIP + ":0") },
			want:    "another process is using the data directory /data",
		},
		"damaged metadata log": {
			prepare: func(r *rig) {
				must(r.t, r.disk.FlipBit(walFile, 100, 0))
				must(r.t, r.disk.FlipBit(walCopy, 100, 0))
			},
			want: walFile + " is damaged at byte",
		},
		"newer format": {
			prepare: func(r *rig) {
				r.write(identityFile, strings.Replace(r.files()[identityFile], "format.version=1", fmt.Sprint("format.version=", storage.MaxFormatVersion+1), 1))
			},
			want: fmt.Sprint("/data has format version ", storage.MaxFormatVersion+1),
		},
		"another cluster's metadata log": {
			prepare: func(r *rig) {
				other := newRig(r.t)
				must(r.t, other.start("cluster.id=theirs").Close())
				r.writeLog(other.files()[walFile])
			},
			want: "/data belongs to cluster ours, and its metadata log to cluster theirs",
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, r *rig) {
				n := r.start("cluster.id=ours")
				must(t, n.CreateTopic(t.Context(), "t", 1, -1))
				r.produce("t", "precious")
				must(t, n.Close())
				if c.prepare != nil {
					c.prepare(r)
				}
				before, open := r.files(), r.disk.OpenFiles()
				_, err := r.tryStart(strings.Fields(c.setting)...)
				if err == nil || !strings.Contains(err.Error(), c.want) {
					t.Errorf("got %v, want %q", err, c.want)
				}
				if !maps.Equal(r.files(), before) || r.disk.OpenFiles() != open {
					t.Error("the refused start changed a file or left one open")
				}
			})
		})
	}
}

func TestAnOldMetadataLogCostsNoPartition(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		n := r.start()
		backup := r.files()[walFile]
		must(t, n.CreateTopic(t.Context(), "t", 1, -1))
		r.produce("t", "precious")
		must(t, n.Close())
		current := r.files()[walFile]
		r.writeLog(backup)

		before := r.files()
		const want = "/data/t-0 holds a partition that the cluster's metadata does not have"
		if _, err := r.tryStart(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		// The log cannot be read without an election, which is added to it.
		after := r.files()
		after[walFile], after[walCopy] = after[walFile][:len(backup)], after[walCopy][:len(backup)]
		if !maps.Equal(after, before) {
			t.Error("the refused start changed a file")
		}
		r.writeLog(current)
		r.start()
	})
}

// writeLog replaces both copies of the metadata log.
func (r *rig) writeLog(data string) {
	r.write(walFile, data)
	r.write(walCopy, data)
}

func TestALostLastSectorOfTheMetadataLogRollsNothingBack(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		n := r.start()
		for _, topic := range strings.Fields("a b c d e f g h") {
			must(t, n.CreateTopic(t.Context(), topic, 1, -1))
		}
		must(t, n.Close())
		log := []byte(r.files()[walFile])
		clear(log[len(log)-512:])
		r.write(walFile, string(log))
		if r.start().CreateTopic(t.Context(), "h", 1, -1) == nil {
			t.Error("the last topic was forgotten")
		}
		if !strings.Contains(r.logged(), walFile+" is damaged at byte") {
			t.Errorf("the node logged %q", r.logged())
		}
	})
}
