package klammtest_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/klammtest"
)

func connect(t *testing.T, c *klammtest.Cluster, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.Addrs()...))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func TestParallelClustersKeepTheirOwnRecords(t *testing.T) {
	for _, name := range []string{"plain", "a name, with a comma", "a/b=c"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client := connect(t, klammtest.Start(t, klammtest.WithTopic("t", 1)), kgo.ConsumeTopics("t"))
			if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Value: []byte(name)}).FirstErr(); err != nil {
				t.Fatal(err)
			}
			fetches := client.PollFetches(t.Context())
			if got := fetches.Records(); len(got) != 1 || string(got[0].Value) != name || got[0].Offset != 0 {
				t.Errorf("read %v, %v", got, fetches.Err())
			}
		})
	}
}

func TestOptionsShapeTheCluster(t *testing.T) {
	admin := kadm.NewClient(connect(t, klammtest.Start(t,
		klammtest.WithConfig("num.partitions", "2"), klammtest.WithConfig("num.partitions", "4"), klammtest.WithTopic("three", 3),
		klammtest.WithConfig("listeners", "CONTROLLER://127.0.0.1:0,PLAINTEXT://127.0.0.1:0"),
		klammtest.WithConfig("controller.listener.names", "CONTROLLER"),
	)))
	if _, err := admin.CreateTopic(t.Context(), -1, -1, nil, "four"); err != nil {
		t.Fatal(err)
	}
	topics, err := admin.ListTopics(t.Context())
	if err != nil || len(topics["three"].Partitions) != 3 || len(topics["four"].Partitions) != 4 {
		t.Errorf("the topics are %v, %v", topics, err)
	}
}

func TestTheDataGoesWithTheTest(t *testing.T) {
	var dir string
	t.Run("inner", func(t *testing.T) {
		dirs, err := kadm.NewClient(connect(t, klammtest.Start(t))).DescribeBrokerLogDirs(t.Context(), 1, nil)
		if err != nil || len(dirs) != 1 {
			t.Fatalf("the directories are %v, %v", dirs, err)
		}
		dir = dirs.Sorted()[0].Dir
		if _, err := os.Stat(dir); err != nil {
			t.Error(err)
		}
	})
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s is still there: %v", dir, err)
	}
}

// doomed is a test whose failure is expected.
type doomed struct {
	testing.TB
	failure chan string
}

func (d doomed) Fatalf(format string, args ...any) {
	d.failure <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestABadOptionFailsTheTestByName(t *testing.T) {
	for want, option := range map[string]klammtest.Option{
		"num.partitions=many":      klammtest.WithConfig("num.partitions", "many"),
		`creating topic "a b"`:     klammtest.WithTopic("a b", 1),
		"the partition count must": klammtest.WithTopic("t", 0),
		"WithNodes takes 1 to 9":   klammtest.WithNodes(0),
	} {
		d := doomed{t, make(chan string)}
		go func() {
			defer close(d.failure)
			klammtest.Start(d, option)
		}()
		if got := <-d.failure; !strings.HasPrefix(got, "klammtest: ") || !strings.Contains(got, want) {
			t.Errorf("the test failed with %q, want %q", got, want)
		}
	}
}
