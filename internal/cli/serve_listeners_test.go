package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/config"
)

func TestListenAndAdvertiseChangeOnlyTheClientListener(t *testing.T) {
	t.Parallel()
	file := writeDumpFile(t, filepath.Join(t.TempDir(), "server.properties"), []byte(
		"listeners=plaintext://:9092, CONTROLLER://:9093\ncontroller.listener.names=CONTROLLER\n"+
			"advertised.listeners=PLAINTEXT://a:29092,CONTROLLER://a:9093\n"))
	for flags, want := range map[string]string{
		"--listen :1":                             "PLAINTEXT://:1,CONTROLLER://:9093 PLAINTEXT://a:1,CONTROLLER://a:9093",
		"--listen PLAINTEXT://[::1]:0":            "PLAINTEXT://[::1]:0,CONTROLLER://:9093 PLAINTEXT://a:0,CONTROLLER://a:9093",
		"--listen b:9092":                         "PLAINTEXT://b:9092,CONTROLLER://:9093 PLAINTEXT://a:29092,CONTROLLER://a:9093",
		"--listen :1 --http :9092":                "PLAINTEXT://:1,CONTROLLER://:9093 PLAINTEXT://a:1,CONTROLLER://a:9093",
		"--listen :1 --advertise b:2":             "PLAINTEXT://:1,CONTROLLER://:9093 PLAINTEXT://b:2,CONTROLLER://a:9093",
		"--advertise b:2":                         "plaintext://:9092,CONTROLLER://:9093 PLAINTEXT://b:2,CONTROLLER://a:9093",
		"--listen PLAINTEXT://:1,CONTROLLER://:2": "PLAINTEXT://:1,CONTROLLER://:2 PLAINTEXT://a:29092,CONTROLLER://a:9093",
		"--listen :1 --override advertised.listeners=PLAINTEXT://b:2": "PLAINTEXT://:1,CONTROLLER://:9093 PLAINTEXT://b:2",
	} {
		cmd := newServeCommand()
		if err := cmd.ParseFlags(strings.Fields(flags)); err != nil {
			t.Fatal(err)
		}
		pairs, _ := cmd.Flags().GetStringArray("override")
		sources, err := serveSources(cmd, []string{file}, pairs)
		if err != nil {
			t.Fatalf("%s: %v", flags, err)
		}
		settings, err := config.Load(sources)
		if err != nil {
			t.Fatalf("%s: %v", flags, err)
		}
		got := strings.Join(settingEntries(settings, listenersKey), ",") + " " + strings.Join(settingEntries(settings, advertisedKey), ",")
		if got != want {
			t.Errorf("%s: got %s, want %s", flags, got, want)
		}
	}
}
