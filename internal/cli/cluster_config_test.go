package cli

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
)

func TestClusterConfig(t *testing.T) {
	t.Parallel()
	_, sh := startNodes(t, 2)
	config := func(args ...string) exit { return sh.run(append([]string{"cluster", "config"}, args...)...) }
	sh.run("topic", "create", "t").ok()
	config().notes("No dynamic setting").prints("")
	config("--json").prints("[]\n")

	config("-c", "log.retention.ms=5000", "-c", "log.cleanup.policy=compact,delete").shows("log.cleanup.policy cluster compact,delete", "log.retention.ms cluster 5000").ok()
	sh.run("topic", "describe", "t", "--all-configs").shows("retention.ms 5000")
	config("2", "-c", "log.retention.ms=7000").shows("log.retention.ms broker 7000", "log.cleanup.policy cluster").ok()
	config("1", "--all-configs").shows("log.retention.ms cluster 5000", "node.id file 1", "num.partitions default 1").ok()
	config("2", "--delete-config", "log.retention.ms").shows("log.retention.ms cluster 5000").ok()
	for range 2 { // A script can run twice.
		config("--delete-config", "log.retention.ms,log.cleanup.policy", "--json").prints("[]\n")
	}

	config("-c", "log.retension.ms=1").fails(exitFailure, "log.retention.ms")
	config("--delete-config", "log.retension.ms").fails(exitFailure, "no setting")
	config("1", "-c", "node.id=9").fails(exitFailure, "broker 1", "node.id")
	config("7").fails(exitFailure, "broker 7 is not running")
	config("log.retention.ms=1").fails(exitUsage, "-c key=value")
	config("--all-configs").fails(exitUsage, "needs a broker")
}

// Klamm's brokers refuse such a key, so none of them can show this.
func TestAKeyThatKafkaStoresWithoutKnowingItIsNoted(t *testing.T) {
	var notices strings.Builder
	noteUnknownKeys(&notices, []brokerSetting{{Key: "log.retention.ms"}},
		[]kadm.AlterConfig{{Name: "log.retention.ms"}, {Name: "log.retension.ms"}, {Name: "listener.name.a.max.connections"}})
	if got := notices.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, `"log.retension.ms" was stored`) {
		t.Errorf("noted %q", got)
	}
}
