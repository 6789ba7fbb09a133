package importer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/sim/testnode"
)

func readRetention(t *testing.T, content string) (*config.Retention, error) {
	path := filepath.Join(t.TempDir(), "server.properties")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return config.ReadRetention(path)
}

func TestAPlainStartRemovesOnlyWhatKafkaWould(t *testing.T) {
	const noFile = "-"
	for name, c := range map[string]struct {
		file, topicKey, topicValue string
		start                      int64
	}{
		"no file":                      {noFile, "cleanup.policy", "delete", 0},
		"no file, and maybe compacted": {noFile, "retention.ms", "1000", 0},
		"a longer retention":           {"log.retention.hours=8760\nlog.dirs=${elsewhere}\nnum.partition=x", "cleanup.policy", "delete", 0},
		"compacted by the file":        {"log.cleanup.policy=compact", "retention.ms", "1000", 0},
		"minutes beat hours":           {"log.retention.hours=8760\nlog.retention.minutes=60", "cleanup.policy", "delete", 1},
		"Kafka's own defaults":         {"", "cleanup.policy", "delete", 1},
	} {
		t.Run(name, func(t *testing.T) {
			testnode.Run(t, func(t *testing.T, n *testnode.Node) {
				k := newKafka(t)
				if c.file != noFile {
					var err error
					k.Retention, err = readRetention(t, c.file)
					must(t, err)
				}
				unset := message(4, 0, []byte{4}, text(""), text("log.retention.ms"), kbin.AppendCompactNullableString(nil, nil), []byte{0})
				k.decide(unset, setting(2, "jobs", c.topicKey, c.topicValue))
				monthAgo := time.Now().AddDate(0, -1, 0)
				k.put(jobsLog, placed(testnode.Build(record.BuildOptions{}, record.Record{Key: []byte("k"), Value: []byte("old"), Timestamp: monthAgo.UnixMilli()}), 0, 0))
				k.files[jobsLog].ModTime = monthAgo
				k.serve(n, "log.retention.check.interval.ms=1000")
				time.Sleep(40 * time.Second)
				testnode.Equal(t, "the start of jobs", n.Offset("jobs", -2), c.start)
			})
		})
	}
}

func TestAnUnreadableRetentionIsNotGuessed(t *testing.T) {
	_, err := readRetention(t, "log.retention.hours=${file:/etc/kafka:hours}")
	testnode.Equal(t, "the error names the key", strings.Contains(fmt.Sprint(err), "log.retention.hours"), true)
}
